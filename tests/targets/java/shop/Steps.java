package shop;

import java.util.zip.CRC32;

/** Makes each kind of call once in a short round, named as in Crossings, and stops when it is warm. */
public final class Steps {
    static final byte[] FROM = new byte[256];
    static final byte[] TO = new byte[256];
    static final Object[] THINGS = {"a", "b", "c", "d"};
    static final String[] TEXTS = new String[4];
    static final RuntimeException THROWN = new IllegalStateException();
    static final Shape[] SHAPES = {new Round(), new Square(), new Flat()};
    static final Runnable BACK = Steps::fastEA;
    static final CRC32 SUM = new CRC32();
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

    static void fastA(int i) { slowAA(i, 1, 2, 3, 4, 5, 6, 7, 8, 9); }

    static void slowAA(int a, long b, int c, int d, int e, int f, int g, int h, int i, int j) { fastAAA(a, b, c, d, e, f, g, h, i, j); }

    static void fastAAA(int a, long b, int c, int d, int e, int f, int g, int h, int i, int j) { sink += a + j; }

    static void slowB(int i) { slowBA(i); }

    static void slowBA(int a) { long b = a, c = b, d = c; slowBAA(); }

    static synchronized void slowBAA() { sink++; }

    static void fastC() { for (Shape shape : SHAPES) shape.fastCA(); }

    static void fastD(int i) {
        System.arraycopy(FROM, i & 7, TO, 0, 100 + (i & 63));
        System.arraycopy(THINGS, 0, TEXTS, 0, 1 + (i & 3));
        SUM.update(FROM, 0, 64);
        kept = new long[40 + (i & 7)];
        sink += (long) (Math.sin(i) + Math.exp(i & 3) + i % 3.5);
    }

    static void fastE() { Bridge.callBack(BACK); }

    static void fastEA() { Bridge.grind(2); }

    static void fastF() {
        try {
            fastFA();
        } catch (IllegalStateException expected) {
            sink++;
        }
    }

    static void fastFA() { slowFAA(); }

    static void slowFAA() { throw THROWN; }

    static void fastG(int i) {
        synchronized (THINGS) {
            fastGA(i % 2 == 0 ? SHAPES[0] : BACK);
        }
    }

    static synchronized void fastGA(Object thing) { sink += thing instanceof Shape ? thing.hashCode() : 1; }

    public static void main(String[] arguments) {
        for (int i = 0; ; i++) {
            if (i == 30_000) Bridge.stop();
            fastA(i);
            slowB(i);
            fastC();
            fastD(i);
            fastE();
            fastF();
            fastG(i);
        }
    }
}
