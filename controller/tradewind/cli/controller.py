"""`tradewind controller`."""


def controller() -> None:
    """Run the operator. Reads KUBECONFIG or in-cluster credentials, TRADEWIND_DATABASE_URL and other TRADEWIND_*."""
    import logging

    import uvloop

    from tradewind.engine.tuning import tune_for_latency
    from tradewind.kube.controller import run
    from tradewind.settings import ControllerSettings

    settings = ControllerSettings()
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("tradewind").setLevel(settings.log_level)  # libraries log whole objects at their lower levels
    tune_for_latency()
    uvloop.run(run(settings))
