import ast
import inspect
import sys

import numpy as np
from numba.core.dispatcher import Dispatcher

import betabucket_server.rpc.warmup  # noqa: F401 - It imports every kernel.
from betabucket_server.model.arrays.compiler import inlined, kernel, vector_kernel


def test_a_helper_is_exact_though_a_caller_with_fused_arithmetic_compiled_it_first():
    @inlined
    def multiply_and_add(a, b, c):
        return a * b + c

    @vector_kernel
    def picking(a, b, c):
        return multiply_and_add(a, b, c)

    @kernel
    def folding(a, b, c):
        return multiply_and_add(a, b, c)

    numbers = 1 + 2.0**-30, 1 - 2.0**-30, -1.0  # Fused, these give −2⁻⁶⁰.
    picking(*numbers)
    assert folding(*numbers) == 0.0


def test_a_kernel_makes_an_array_of_records_only_to_return_it():
    """numba frees an array at its last use, though a record of it is still being written."""
    modules = [each for name, each in sys.modules.items() if name.startswith("betabucket_server")]
    kernels = {v for each in modules for v in vars(each).values() if isinstance(v, Dispatcher)}
    checked = 0
    for function in (each.py_func for each in kernels):
        names = {name: function.__globals__.get(name) for name in function.__code__.co_names}
        records = {name for name, v in names.items() if isinstance(v, np.dtype) and v.fields}
        if records:
            *statements, last = ast.parse(inspect.getsource(function)).body[0].body
            for statement in statements:
                if records & names_in(statement):
                    assert ast.unparse(statement.targets[0]) in names_in(last), function.__name__
                    checked += 1
    assert checked


def names_in(statement):
    return {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
