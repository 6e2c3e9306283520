# conda env create -f environment.yml && conda activate acm-lite && acm-lite lab
name: acm-lite
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.13
  - anywidget>=0.9
  - av>=14.1
  - beautifulsoup4>=4.11
  - click>=8.1
  - filelock>=3.16
  - h5py>=3.12
  - imagecodecs>=2024.12.30
  - ipywidgets>=7.7.1
  - jupyter_client>=7
  - jupyterlab>=4
  - matplotlib-base>=3.10
  - nbformat>=5.9
  - nbval>=0.11
  - numpy>=2.1
  - packaging>=24
  - papermill>=2.6
  - pillow>=11.3
  - pillow-heif>=1
  - psutil>=5.9
  - pyyaml>=6
  - rarfile>=4.1
  - safetensors>=0.4.3
  - scipy>=1.16
  - tqdm>=4.66
  - pip
  - pip:
      # PyTorch publishes its own builds on PyPI only.
      - timm>=1.0.15
      - torch>=2.11
      - torchvision>=0.26
      - -e .
