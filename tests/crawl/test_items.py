"""Making an item of a class, and correcting one."""

import dataclasses

import pydantic
import pydantic.v1
import pytest
from itemadapter import ItemAdapter

from scrapy_selfheal.crawl.item_classes import CannotMake
from scrapy_selfheal.crawl.items import build, patched


class Plain(dict):
    pass


class OldModel(pydantic.v1.BaseModel):
    name: str = pydantic.v1.Field(alias="title")
    size: int = 1


class Priced(pydantic.BaseModel):
    cents: int = pydantic.Field(gt=0)
    note: str = "none"

    @pydantic.field_validator("cents")
    @classmethod
    def from_pounds(cls, pounds):
        return pounds * 100


@dataclasses.dataclass
class Checked:
    cents: int

    def __post_init__(self):
        self.cents *= 100
        if self.cents < 0:
            raise ValueError("a negative price")


@pytest.mark.parametrize("cls", [Priced, Checked])
def test_a_class_may_refuse_a_value_but_does_not_convert_it_twice(cls):
    assert build({"cents": 250, "note": None}, {"": cls}).cents == 250
    with pytest.raises(CannotMake, match=f"{cls.__name__} refuses"):
        build({"cents": -1}, {"": cls})


def test_a_correction_must_fit_the_type_of_a_models_field():
    with pytest.raises(CannotMake, match="cents"):
        patched(Priced(cents=2), {"cents": None})


def test_a_correction_is_a_copy_of_the_same_class():
    for item in (Plain(name="Mug"), build({"name": "Mug", "size": None}, {"": OldModel})):
        changed = patched(item, {"name": "Jug"})
        assert type(changed) is type(item)
        assert (ItemAdapter(item)["name"], ItemAdapter(changed)["name"]) == ("Mug", "Jug")
