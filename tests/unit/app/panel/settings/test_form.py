from pydantic import BaseModel, Field

from sandbox_core.config.schema.declaration import describe
from sandbox_core.config.schema.models import SandboxFile
from sandbox_core.policy.types import Scope
from sandgate_app.panel.settings.form import File, page


def test_every_setting_of_the_model_has_a_line():
    root = describe(SandboxFile, "")
    lines = [line for scope in (Scope.PROJECT, Scope.GLOBAL) for line in page(root, (), [], scope)]
    assert {line.keys[0] for line in lines if line.keys} == set(SandboxFile.model_json_schema()["properties"])


def test_a_new_setting_needs_no_new_screen():
    class Later(BaseModel):
        retries: int = Field(3, title="Retries", ge=0)

    [_, line] = page(describe(Later, ""), (), [File("/f", Scope.GLOBAL, {"retries": 5})], Scope.GLOBAL)
    assert (line.title, line.value, line.source, line.field.parse("7")) == ("Retries", 5, "/f", 7)
