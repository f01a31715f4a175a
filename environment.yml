# From this folder: conda env create -f environment.yml
# conda-forge gives Python. The libraries are those in pyproject.toml, so that there is one list,
# and because faiss-gpu and CUDA builds of torch are published for pip by their makers.
name: streamproc
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - pip:
      - --editable .
