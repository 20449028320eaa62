from reflectd.config.telemetry import silence_telemetry

silence_telemetry()
