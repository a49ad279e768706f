from metaflow import FlowSpec, step
from table import make, use


class HandOver(FlowSpec):
    @step
    def start(self) -> None:
        self.table = make()
        self.next(self.end)

    @step
    def end(self) -> None:
        use(self.table)


if __name__ == "__main__":
    HandOver()
