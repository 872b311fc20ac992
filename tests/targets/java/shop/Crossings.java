package shop;

import java.security.MessageDigest;

/**
 * Spends its time on the way between methods: in adapters, prologues, dispatch stubs, intrinsics,
 * JNI and exceptions. Methods named slow* are to stay interpreted, and fast* never to be inlined.
 * A method calls only those whose names go on from its own, so any other pair is impossible.
 */
public final class Crossings {
    static final byte[] FROM = new byte[8192];
    static final byte[] TO = new byte[8192];
    static final RuntimeException THROWN = new IllegalStateException();
    static final Shape[] SHAPES = {new Round(), new Square(), new Flat()};
    static final Runnable BACK = Crossings::fastEA;
    static MessageDigest digest;
    static Object kept;
    static long sink;

    interface Shape {
        void fastCA();
    }

    static final class Round implements Shape {
        public void fastCA() { sink++; }
    }

    static final class Square implements Shape {
        public void fastCA() { sink--; }
    }

    static final class Flat implements Shape {
        public void fastCA() { sink += 2; }
    }

    static void fastA() { for (int i = 0; i < 200; i++) slowAA(i, 1, 2, 3, 4, 5, 6, 7); }

    static void slowAA(int a, long b, int c, int d, int e, int f, int g, int h) { fastAAA(a, b, c, d, e, f, g, h); }

    static void fastAAA(int a, long b, int c, int d, int e, int f, int g, int h) { sink += a + h; }

    static void slowB() { for (int i = 0; i < 200; i++) slowBA(i); }

    static void slowBA(int a) { long b = a, c = b, d = c; slowBAA(); }

    static synchronized void slowBAA() { sink++; }

    static void fastC() { for (int i = 0; i < 2000; i++) SHAPES[i % 3].fastCA(); }

    static void fastD(int length) {
        for (int i = 0; i < 50; i++) System.arraycopy(FROM, i, TO, 0, length);
        digest.update(FROM, 0, length);
        for (int i = 0; i < 10; i++) kept = new long[length / 8];
    }

    static void fastE() { for (int i = 0; i < 20; i++) Bridge.callBack(BACK); }

    static void fastEA() { Bridge.grind(10); }

    static void fastF() {
        for (int i = 0; i < 10; i++) {
            try {
                fastFA();
            } catch (IllegalStateException expected) {
                sink++;
            }
        }
    }

    static void fastFA() { slowFAA(); }

    static void slowFAA() { throw THROWN; }

    public static void main(String[] arguments) throws Exception {
        digest = MessageDigest.getInstance("SHA-256");
        long end = Bridge.cpuNanos() + Long.parseLong(arguments[0]) * 1_000_000;
        while (Bridge.cpuNanos() < end) {
            fastA();
            slowB();
            fastC();
            fastD(4096);
            fastE();
            fastF();
        }
    }
}
