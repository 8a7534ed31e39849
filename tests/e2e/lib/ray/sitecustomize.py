"""Pins the address that Ray takes for its node, so that it does not route towards a public one to find it."""

import sys
from importlib.machinery import PathFinder


class PinAddress:
    @staticmethod
    def find_spec(name, path=None, _target=None):
        if name != "ray._common.network_utils":
            return None
        spec = PathFinder.find_spec(name, path)
        load = spec.loader.exec_module

        def load_and_pin(module):
            load(module)
            module.node_ip_address_from_perspective = lambda _address=None: "127.0.1.1"

        spec.loader.exec_module = load_and_pin
        return spec


sys.meta_path.insert(0, PinAddress)
