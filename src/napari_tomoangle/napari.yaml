name: napari-tomoangle
display_name: TomoAngle
visibility: public
categories: [Image Processing, Simulation, IO]
contributions:
  commands:
    - id: napari-tomoangle.infer
      title: Infer angles
      python_name: napari_tomoangle.widgets.infer:InferWidget
    - id: napari-tomoangle.reconstruct
      title: Reconstruct
      python_name: napari_tomoangle.widgets.reconstruct:ReconstructWidget
    - id: napari-tomoangle.select
      title: Select projections
      python_name: napari_tomoangle.widgets.select:SelectWidget
    - id: napari-tomoangle.simulate
      title: Simulate
      python_name: napari_tomoangle.widgets.simulate:SimulateWidget
    - id: napari-tomoangle.train
      title: Train
      python_name: napari_tomoangle.widgets.train:TrainWidget
    - id: napari-tomoangle.read
      title: Open a tomography scan
      python_name: napari_tomoangle.widgets.files:get_reader
    - id: napari-tomoangle.write
      title: Save a sinogram with its angles
      python_name: napari_tomoangle.widgets.saving:write_layer
    - id: napari-tomoangle.sample_sinogram
      title: Shuffled sinogram
      python_name: napari_tomoangle.widgets.samples:shuffled_sinogram
    - id: napari-tomoangle.sample_stack
      title: Rolling sample
      python_name: napari_tomoangle.widgets.samples:rolling_stack
    - id: napari-tomoangle.sample_cone
      title: Cone-beam scan
      python_name: napari_tomoangle.widgets.samples:cone_scan
    - id: napari-tomoangle.sample_part
      title: Binary part
      python_name: napari_tomoangle.widgets.samples:binary_part
  widgets:
    - command: napari-tomoangle.infer
      display_name: Infer angles
    - command: napari-tomoangle.reconstruct
      display_name: Reconstruct
    - command: napari-tomoangle.select
      display_name: Select projections
    - command: napari-tomoangle.simulate
      display_name: Simulate
    - command: napari-tomoangle.train
      display_name: Train
  readers:
    # Only endings that napari leaves free: claiming *.tif would put a chooser in front of every ordinary file.
    - command: napari-tomoangle.read
      accepts_directories: false
      filename_patterns: ["*.mrc", "*.mrcs", "*.st", "*.ali", "*.preali", "*.nxs", "*.nx"]
  writers:
    - command: napari-tomoangle.write
      display_name: Sinogram with angles
      layer_types: [image]
      filename_extensions: [".npz"]
  sample_data:
    - command: napari-tomoangle.sample_sinogram
      key: shuffled-sinogram
      display_name: Shuffled sinogram
    - command: napari-tomoangle.sample_stack
      key: rolling-sample
      display_name: Rolling sample (stack)
    - command: napari-tomoangle.sample_cone
      key: cone-beam-scan
      display_name: Cone-beam scan (slipping stage)
    - command: napari-tomoangle.sample_part
      key: binary-part
      display_name: Binary part (blueprint)
