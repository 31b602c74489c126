"""Prints the signatures in the real TensorRT bindings. Run in a process of its own."""

import json

import tensorrt_bindings as trt

described = {
    f"{owner}.{name}": getattr(getattr(trt, owner), name).__doc__ or ""
    for owner in dir(trt)
    if isinstance(getattr(trt, owner), type)
    for name in dir(getattr(trt, owner))
    if hasattr(getattr(trt, owner), name)
}
print(json.dumps({"version": trt.__version__, "names": described}))
