"""`tradewind controller`."""


def controller() -> None:
    """Run the operator. Reads KUBECONFIG or in-cluster credentials, TRADEWIND_DATABASE_URL and other TRADEWIND_*."""
    import uvloop

    from tradewind import open_files
    from tradewind.controller.controller import run
    from tradewind.engine.tuning import tune_for_latency
    from tradewind.monitoring.logs import start_logging
    from tradewind.settings import ControllerSettings

    settings = ControllerSettings()
    start_logging(settings)
    open_files.allow_for_pods(settings.parallelism)
    tune_for_latency()
    uvloop.run(run(settings))
