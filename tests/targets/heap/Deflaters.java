import java.util.ArrayList;
import java.util.List;
import java.util.zip.Deflater;

/** Leaks 200 of zlib's states, of about 260 KB each, for each line of its input. */
public class Deflaters {
    static final List<Deflater> kept = new ArrayList<>();

    static void open() {
        kept.add(new Deflater());
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println("ready");
        while (System.in.read() >= 0) {
            for (int i = 0; i < 200; i++)
                open();
            System.out.println("ready");
        }
    }
}
