"""What analyses of one site share: which site that is, and its name among their results."""

from typing import Any, ClassVar

from ...registry.component import param, schema
from ...registry.models.base import NeuralModel
from ...registry.tasks.base import Task
from ...registry.variables import Variable, Variables
from ..base import Analysis, Kinds

SITE = {"site_read": Variable("site that was read")}  # Not `site`, which a sweep's axis may be called.


def check_site(task: Task, model: NeuralModel, site: str | None) -> None:
    """Any network that has a state has it as a site, whether or not it lists it."""
    if site == "state" and site not in model.sites():
        model.require_contract(task, "the site 'state'", state=True)
    else:
        model.site_named(site)


@schema
class SiteAnalysis(Analysis):
    needs_model: ClassVar[Kinds] = NeuralModel

    site: str | None = param(None, "Where the units are; the model's default site if unset.")

    def site_in(self, model: NeuralModel) -> str:
        return self.site or model.site_named(None)

    def keyed_site(self, model: NeuralModel) -> str | None:
        """A default that is not simply the model's last site counts in the stage's key."""
        site = self.site_in(model)
        return None if site in (self.site, model.sites()[-1]) else site

    def variables(self, task: Any) -> Variables:
        return {**self.outputs, **SITE}
