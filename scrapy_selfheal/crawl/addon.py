"""The one line in settings.py."""

from __future__ import annotations

from scrapy.settings import BaseSettings

from .middleware import SelfHealMiddleware
from .pipeline import RelabelPipeline
from .restore_middleware import RestoreMiddleware
from .roll_call import MAIN, RELABELLING, RESTORING
from .summary import Summary


class Addon:
    """Turns everything on. A component that the project lists itself keeps its place, or stays off."""

    def update_settings(self, settings: BaseSettings) -> None:
        classes = {RESTORING: RestoreMiddleware, MAIN: SelfHealMiddleware, RELABELLING: RelabelPipeline}
        for component, class_ in classes.items():
            settings.setdefault_in_component_priority_dict(component.setting, class_, component.place)
        settings.setdefault_in_component_priority_dict("EXTENSIONS", Summary, 0)
