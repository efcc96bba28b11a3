"""The chance that each decision had, by quadrature over the posteriors that it was drawn from."""
