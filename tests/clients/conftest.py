import collections.abc

import fastgeom

fastgeom.compat.install()
collections.Sequence = collections.abc.Sequence  # mmrotate 1.0.0rc1 imports it from where Python 3.9 had it
