"""Builds the programs of tests/targets/java, for tests and benchmarks alike."""
import fcntl
import subprocess
from pathlib import Path

from programs import TARGETS, compile_program

SOURCES = sorted((TARGETS / "java/shop").glob("*.java"))
JAVAC_OPTIONS = ["-encoding", "UTF-8", "-proc:none"]


def java_options(cache: Path) -> list[str]:
    """What `java` needs to run the classes of the package `shop`. Debian's JDK compiles them."""
    bridge = compile_program(cache, "java/bridge.c", "-shared", "-fPIC", "-fomit-frame-pointer",
                             name="bridge.so")
    classes = bridge.parent / "classes"
    with open(f"{classes}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not classes.exists():
            subprocess.run(["/usr/bin/javac", "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC",
                            *JAVAC_OPTIONS, "-d", classes, *SOURCES], check=True)
    return ["-cp", str(classes), f"-Dbridge={bridge}"]
