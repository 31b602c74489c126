"""Stands in for TensorRT: it runs the FP16 files with ONNX Runtime, and records every call."""

import ctypes
import pickle
from functools import wraps
from types import SimpleNamespace

import emulated_cupy
import numpy as np
import onnx
import onnxruntime

__version__ = "emulated"
NetworkDefinitionCreationFlag = SimpleNamespace(STRONGLY_TYPED=1)
calls = []


class _Recorded:
    """Its subclasses carry the real classes' names, so that calls can be checked against those."""

    def __init_subclass__(cls):
        def recorded(name, method):
            @wraps(method)
            def call(self, *arguments):
                calls.append((cls.__name__, name, [type(each).__name__ for each in arguments]))
                return method(self, *arguments)

            return call

        for name, method in list(vars(cls).items()):
            if callable(method):
                setattr(cls, name, recorded(name, method))


class Logger(_Recorded):
    WARNING = type("Severity", (), {})()

    def __init__(self, severity):
        pass


class INetworkDefinition:
    model = None

    @property
    def num_inputs(self):
        return len(onnx.load_from_string(self.model).graph.input)


class IOptimizationProfile(_Recorded):
    def set_shape(self, name, smallest, usual, largest):
        self.limits[name] = smallest, largest


class IBuilderConfig(_Recorded):
    def add_optimization_profile(self, profile):
        self.limits = profile.limits


class OnnxParser(_Recorded):
    num_errors = 1

    def __init__(self, network, logger):
        self.network = network

    def parse(self, model):
        self.network.model = model
        return b"Conv" in model

    def get_error(self, index):
        return "not a network"


class Builder(_Recorded):
    def __init__(self, logger):
        pass

    def create_network(self, flags):
        return INetworkDefinition()

    def create_optimization_profile(self):
        profile = IOptimizationProfile()
        profile.limits = {}
        return profile

    def create_builder_config(self):
        return IBuilderConfig()

    def build_serialized_network(self, network, config):
        return b"plan" + pickle.dumps((network.model, config.limits))


class Runtime(_Recorded):
    def __init__(self, logger):
        pass

    def deserialize_cuda_engine(self, plan):
        if not plan.startswith(b"plan"):
            return None
        engine = ICudaEngine()
        engine.model, engine.limits = pickle.loads(plan[4:])
        return engine


class ICudaEngine(_Recorded):
    def create_execution_context(self):
        context = IExecutionContext()
        context.session = onnxruntime.InferenceSession(self.model)
        context.limits, context.shapes, context.addresses = self.limits, {}, {}
        context.output_shapes, context.last_shapes = {}, None
        return context


def _at(context, tensor, shape):
    kinds = {"float": ctypes.c_float, "int32": ctypes.c_int32, "uint8": ctypes.c_uint8}
    kind = kinds[tensor.type.removeprefix("tensor(").removesuffix(")")]
    address = ctypes.cast(context.addresses[tensor.name], ctypes.POINTER(kind))
    return np.ctypeslib.as_array(address, shape)


def _outputs(context):
    session = context.session
    inputs = {t.name: _at(context, t, context.shapes[t.name]) for t in session.get_inputs()}
    return zip(session.get_outputs(), session.run(None, inputs), strict=True)


class IExecutionContext(_Recorded):
    def set_input_shape(self, name, shape):
        self.shapes[name] = shape
        return all(low <= n <= high for n, low, high in zip(shape, *self.limits[name], strict=True))

    def get_tensor_shape(self, name):
        key = repr(self.shapes)
        if key not in self.output_shapes:
            self.output_shapes[key] = {t.name: output.shape for t, output in _outputs(self)}
        return self.output_shapes[key][name]

    def set_tensor_address(self, name, address):
        self.addresses[name] = address
        return address % 256 == 0

    def execute_async_v3(self, stream):
        # TensorRT's first run at a shape cannot be captured, and a graph keeps its addresses.
        assert self.shapes == self.last_shapes or not emulated_cupy.capturing()
        self.last_shapes = dict(self.shapes)
        fixed = SimpleNamespace(
            session=self.session, shapes=dict(self.shapes), addresses=dict(self.addresses)
        )

        def run():
            for tensor, output in _outputs(fixed):
                _at(fixed, tensor, output.shape)[...] = output

        emulated_cupy.enqueue(run)
        return stream != 0
