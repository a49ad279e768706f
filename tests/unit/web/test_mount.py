import subprocess
import sys


def test_a_controller_loads_nothing_of_the_pages_until_one_is_asked_for():
    code = "import sys, tradewind.controller.controller, tradewind.local.standalone; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    of_pages = [name for name in loaded if name.startswith(("tradewind.web.", "pygraphviz", "markdown_it"))]
    assert of_pages == ["tradewind.web.roots", "tradewind.web.mount"]
