package shop;

/** Two loops that the compiler inlines into one method. The second takes three times the turns. */
public final class Inlined {
    static final int[] TABLE = new int[4096];
    static int at;

    static void once(int turns) {
        for (int i = 0; i < turns; i++) at = TABLE[at]; // hottest: once
    }

    static void thrice(int turns) {
        for (int i = 0; i < 3 * turns; i++) at = TABLE[at]; // hottest: thrice
    }

    static void both(int turns) {
        once(turns);
        thrice(turns);
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < TABLE.length; i++) TABLE[i] = (i * 5 + 1) % TABLE.length;
        for (int i = 0; i < 20_000; i++) both(100);
        if (arguments.length > 1) {
            Bridge.recordAllPositions();
            System.out.println("ready");
        }
        long end = Bridge.cpuNanos() + Long.parseLong(arguments[0]) * 1_000_000;
        for (int i = 0; Bridge.cpuNanos() < end; i++) both(20_000 + i % 1000);
    }
}
