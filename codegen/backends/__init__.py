"""The kernels of each instruction set. A backend is a module with KERNEL_RULES and, if tuned, a
REQUIREMENT.
"""
