import pytest


@pytest.fixture(autouse=True, params=["host", "emulated_cuda"])
def route(request):
    """Run each test through the host route, and through the CUDA implementations."""
    if request.param != "host" and "host_only" in request.keywords:
        pytest.skip("it is about the host route")
    if request.param == "host":
        yield request.param
        return
    from helpers.gpu_calls import CAN_EMULATE, emulated_cuda

    if not CAN_EMULATE:
        pytest.skip("the emulator needs Linux and g++")
    with emulated_cuda():
        yield request.param


@pytest.fixture
def refuses(route):
    """Check that a call raises on the host. A GPU cannot wait to find out, and gives NaN."""

    def check(call, message):
        if route == "host":
            with pytest.raises(ValueError, match=message):
                call()
        else:
            assert call().isnan().any()

    return check
