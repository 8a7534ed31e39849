"""Prints what libnvidia-ml.so.1 reports, with the structures declared independently of the stand-in."""

import ctypes as c

nvml = c.CDLL("libnvidia-ml.so.1")


class Pci(c.Structure):
    _fields_ = [("legacy", c.c_char * 16), ("numbers", c.c_uint * 5), ("bus_id", c.c_char * 32)]


class Process(c.Structure):
    _fields_ = [("pid", c.c_uint), ("memory", c.c_ulonglong), ("gi", c.c_uint), ("ci", c.c_uint)]


def get(name, kind, *before, after=()):
    """The call's result, or None where it fails."""
    out = kind()
    return None if getattr(nvml, "nvmlDeviceGet" + name)(*before, c.byref(out), *after) else out


def uuid(device):
    return get("UUID", c.c_char * 96, device, after=[96]).value.decode()


def describe(gpu):
    total, _, used = get("MemoryInfo", c.c_ulonglong * 3, gpu)
    parts = [f"minor {get('MinorNumber', c.c_uint, gpu).value}", f"{used >> 20} of {total >> 20} MiB"]
    if rates := get("UtilizationRates", c.c_uint * 2, gpu):
        parts.append(f"{rates[0]}%")
    for kind in ("Compute", "Graphics"):
        count = c.c_uint(8)
        processes = get(kind + "RunningProcesses_v3", Process * 8, gpu, c.byref(count))
        parts += [f"{kind} {p.pid} ({p.memory >> 20} MiB)" for p in processes[: count.value]]
    return ", ".join(parts)


assert nvml.nvmlInit_v2() == 0
for index in range(get("Count_v2", c.c_uint).value):
    bus_id = get("PciInfo_v3", Pci, get("HandleByIndex_v2", c.c_void_p, index)).bus_id
    handle = get("HandleByPciBusId_v2", c.c_void_p, bus_id)
    print(index, uuid(handle), bus_id.decode(), describe(handle))
    for slot in range(get("MaxMigDeviceCount", c.c_uint, handle).value):
        if instance := get("MigDeviceHandleByIndex", c.c_void_p, handle, slot):
            gi, ci = (get(kind + "InstanceId", c.c_uint, instance).value for kind in ("Gpu", "Compute"))
            print(" ", uuid(instance), "gi", gi, "ci", ci)
assert nvml.nvmlShutdown() == 0
