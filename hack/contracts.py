"""A kind of contract for import-linter, whose own kinds can only list what is forbidden."""

import sys
from typing import Any

from grimp import ImportGraph
from importlinter import Contract, ContractCheck, fields, output


class StandardLibraryOnly(Contract):
    source_module = fields.StringField()
    also = fields.SetField(subfield=fields.StringField(), required=False)

    def check(self, graph: ImportGraph, verbose: bool, **kwargs: Any) -> ContractCheck:
        own = {str(self.source_module), *graph.find_descendants(str(self.source_module))}
        allowed = own | sys.stdlib_module_names | set(self.also or ())  # type: ignore[arg-type]
        strays = sorted(
            f"{module} -> {imported}"
            for module in own
            for imported in graph.find_modules_directly_imported_by(module) - allowed
        )
        return ContractCheck(kept=not strays, metadata={"strays": strays})

    def render_broken_contract(self, check: ContractCheck) -> None:
        for stray in check.metadata["strays"]:
            output.print_error(stray)
