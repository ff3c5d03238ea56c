"""Will this code run on that GPU, and how much memory may it take?

Importing this package imports no torch and starts no GPU driver.
"""

from . import _native, report
from ._compatibility import capability_warnings, code_compatible_with_device
from ._doctor import doctor
from ._memory import Budget, classify_unified_memory, guard, memory_budget
from .report import Report, Verdict

__version__ = _native.version()
__all__ = [
    "Budget",
    "Report",
    "Verdict",
    "capability_warnings",
    "classify_unified_memory",
    "code_compatible_with_device",
    "doctor",
    "guard",
    "memory_budget",
    "report",
]
