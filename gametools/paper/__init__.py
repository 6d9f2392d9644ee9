"""The constants, bounds and counterexamples of the audited paper.

Chakarov, Tsoy, Minchev and Konstantinov, "Incentivizing Truthful Collaboration in Heterogeneous
Federated Learning", arXiv 2412.00980, first version. The names are listed in ``__init__.pyi``.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
