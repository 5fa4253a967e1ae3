"""napari, with the plugin open on a sample."""


def launch() -> None:
    try:
        import qtpy  # noqa: F401
    except ImportError as error:
        raise ValueError("napari needs a Qt binding: pip install 'napari-tomoangle[qt]'.") from error
    import napari

    viewer = napari.Viewer()
    viewer.open_sample("napari-tomoangle", "shuffled-sinogram")
    viewer.window.add_plugin_dock_widget("napari-tomoangle", "Infer angles")[1].run()
    napari.run()
