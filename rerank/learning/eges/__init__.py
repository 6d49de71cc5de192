"""Item vectors from behaviour and attributes: EGES (Wang et al., KDD 2018)."""
