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
