"""The Python snippets of the algorithm pages, loaded as one module."""

from types import ModuleType

from tests.support.helpers import ROOT, extract_snippets
from tests.support.reference import fma

_PAGES = [ROOT / "docs/internals/algorithm.md", *sorted(ROOT.glob("docs/internals/algorithm-*.md"))]

specification = ModuleType("specification")
exec("\n".join(code for page in _PAGES for code in extract_snippets(page, "python")), vars(specification))
documented_fma = specification.fma
specification.fma = fma  # The page's version is exact too, but uses slow fractions.
