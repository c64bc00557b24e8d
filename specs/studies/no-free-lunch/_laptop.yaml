# For experiments too costly to have a quick scale.
extends: _base.yaml
scales: {quick: null}
