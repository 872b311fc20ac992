package shop;

import java.io.InputStream;
import java.nio.charset.StandardCharsets;

/**
 * Loads one class under changing names, runs it until it is compiled, and has it unloaded. So new
 * classes and code keep taking the very addresses of the old. viaN calls only PayloadN.
 */
public final class Churn {
    static long sink;

    public static final class Payload0 implements Runnable {
        public static long value;

        @Override
        public void run() {
            for (int i = 0; i < 3000; i++) work();
        }

        static void work() {
            for (int i = 0; i < 500; i++) value = (value ^ value >>> 7) * 31 + i;
        }
    }

    static final class Loader extends ClassLoader {
        Runnable make(String original, int number) throws Exception {
            byte[] bytes = original.replace("Payload0", "Payload" + number).getBytes(StandardCharsets.ISO_8859_1);
            return (Runnable) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
        }
    }

    static void via1(Runnable payload) { payload.run(); }

    static void via2(Runnable payload) { payload.run(); }

    static void via3(Runnable payload) { payload.run(); }

    static void round(String original, int number) throws Exception {
        Runnable payload = new Loader().make(original, number);
        if (number == 1) via1(payload);
        else if (number == 2) via2(payload);
        else via3(payload);
    }

    public static void main(String[] arguments) throws Exception {
        String original;
        try (InputStream stream = Churn.class.getResourceAsStream("Churn$Payload0.class")) {
            original = new String(stream.readAllBytes(), StandardCharsets.ISO_8859_1);
        }
        for (int i = 0; i < Integer.parseInt(arguments[0]); i++) {
            round(original, 1 + i % 3);
            System.gc();
        }
    }
}
