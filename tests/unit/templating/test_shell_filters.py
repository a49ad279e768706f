"""`words` and `code`, in real shells."""

import asyncio
import subprocess

import pytest

from tests.unit.templating.support import Store, facts, render
from tests.unit.templating.test_shell import HOSTILE, SHELLS
from tradewind.templating.inputs import Value
from tradewind.templating.masking import mask, secrets_in
from tradewind.templating.outputs import TemplateError

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def shown(renderer, folder, printed, value, shell=("bash",)):
    source = f'for word in {printed}; do printf "<%s>" "$word"; done'
    rendered = await render(renderer, source, facts({"v": value}), shell=True)
    env = {name: text.value for name, text in rendered.shell_values.items()} | {"PATH": "/usr/bin:/bin", "HOME": "/h"}
    command = [*shell, "-c", rendered.fields["field"].value]
    return await asyncio.to_thread(subprocess.check_output, command, cwd=folder, env=env, text=True)


@pytest.mark.parametrize("shell", SHELLS, ids=lambda shell: shell[0])
async def test_words_are_split_and_matched_but_never_evaluated(renderer, where, shell, tmp_path):
    (tmp_path / "a.csv").touch()
    value = """ -l\n'a  b'"c\\"" d\\ e '' *.csv '*.csv' $HOME ~ it's"""
    printed = where + "{{ params.v | words }}"
    assert await shown(renderer, tmp_path, printed, value, shell) == (
        """<-l><a  bc"><d e><><a.csv><*.csv><$HOME><~><it's>"""
    )
    for value in HOSTILE:
        await shown(renderer, tmp_path, printed, value, shell)
    assert [file.name for file in tmp_path.iterdir()] == ["a.csv"]


async def test_only_a_listed_text_is_code(renderer, tmp_path):
    printed = "{{ params.v | code('$HOME') | words }}"
    assert [await shown(renderer, tmp_path, printed, it) for it in ("$HOME", "$HOME x")] == ["</h>", "<$HOME><x>"]
    with pytest.raises(TemplateError, match="does not list this one"):
        await shown(renderer, tmp_path, "{{ params.v | code('a', only=true) }}", "b")


async def test_each_word_of_a_secret_is_kept_out_of_the_script_and_masked(renderer):
    store = Store({"login": Value("canary-one canary-two", secrets_in("canary-one canary-two"))})
    rendered = await render(renderer, "load {{ var.value.login | words }}", store=store, shell=True)
    assert "canary" not in rendered.fields["field"].value
    assert mask("<canary-two> <canary-one>", rendered.secrets) == "<***> <***>"
