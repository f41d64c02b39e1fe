"""Reading kernels: their parameters, their rewritten text and their footprints. No driver is called.

Other packages use ``source``, ``signature``, ``translation``, ``footprints``, ``regions`` and ``ranges``.
Behind them, data flows one way:

* text to tree: ``tokens``, ``macros``, ``preprocessor``, ``syntax``, ``declarations``; and ``rewrite``;
* tree to a ``trace`` of symbolic accesses, once for each source: ``statements`` and ``expressions`` drive a
  ``machine``, whose ``values`` are made of ``terms``;
* trace to ``sites``, once for each launch: ``evaluation`` makes linear ``forms``, split into ``cases``;
* sites to ``shapes``, once for each dimension, by ``layout``. Shapes give each chunk's regions.
"""
