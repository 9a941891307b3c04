"""A sensor that runs beside the control system.

`service` is the core. It drives the sensor and keeps a `journal` of events and `checkpoints` of the sensor, from which
any state can be rebuilt by `replay`. `api`, `mqtt` and `opcua` are its doors, and `server` opens them.
"""
