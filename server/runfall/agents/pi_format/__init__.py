"""The transcript format of pi, on which OpenClaw builds. Each agent subclasses `decoder.PiDecoder`."""
