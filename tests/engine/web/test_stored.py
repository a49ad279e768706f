"""What the pages of Variables keep when they overwrite one."""

from aiohttp import FormData


async def test_an_upload_keeps_what_it_does_not_give_and_a_form_removes_what_was_emptied(visitor, api):
    async def after_uploading(content, sensitive=""):
        form = FormData({"on_existing": "overwrite", "sensitive": sensitive})
        form.add_field("file", content, filename="variables.json")
        await visitor.post("variables/upload", form)
        return await held()

    async def held():
        [variable] = await api.all("sensitive/variables")
        return variable["value"], variable["description"], variable["sensitive"]

    assert await after_uploading(b'{"k": {"description": "Why", "value": "a"}}') == ("a", "Why", True)
    assert await after_uploading(b'{"k": "b"}', "false") == ("b", "Why", False)
    assert await after_uploading(b'{"k": "c"}') == ("c", "Why", False)
    await visitor.post("variables/edit?key=k", {"value": "d", "description": "", "sensitive": "on"})
    assert await held() == ("d", None, True)
