package shop;

/** See bridge.c. */
final class Bridge {
    static {
        System.load(System.getProperty("bridge"));
    }

    static native long cpuNanos();

    static native void grind(int turns);

    static native void callBack(Runnable task);

    static native void sleepForEver();

    static native void stop();

    static native void pretendVersion(int version);

    static native void recordAllPositions();
}
