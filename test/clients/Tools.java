import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.util.Arrays;
import java.util.Base64;
import org.apache.kafka.common.utils.internals.Exit;

/**
 * Runs Kafka's command-line tools one after another in one JVM, whose start costs more than any of them.
 *
 * <p>A line of input has a main class, its standard input and its arguments, each in Base64 and with
 * commas between. A line of output has the exit status, a space, and all that it printed in Base64.
 */
public class Tools {
    private static final class Exited extends Error {}

    private static Integer status;
    private static Runnable shutdown;

    public static void main(String[] unused) throws Exception {
        var commands = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        var results = System.out;
        // Some tools keep the stream that they first saw.
        var printed = new ByteArrayOutputStream();
        System.setOut(new PrintStream(printed, true, UTF_8));
        System.setErr(System.out);
        Exit.setShutdownHookAdder((name, hook) -> shutdown = hook);
        Exit.setExitProcedure((code, message) -> {
            // A tool may catch what is thrown here, and exit again.
            if (status == null) status = code;
            throw new Exited();
        });

        for (String line; (line = commands.readLine()) != null; printed.reset()) {
            var fields = Arrays.stream(line.split(",", -1)).map(f -> new String(Base64.getDecoder().decode(f), UTF_8)).toList();
            System.setIn(new ByteArrayInputStream(fields.get(1).getBytes(UTF_8)));
            int code = run(fields.get(0), fields.stream().skip(2).toArray(String[]::new));
            results.println(code + " " + Base64.getEncoder().encodeToString(printed.toByteArray()));
        }
    }

    private static int run(String tool, String[] arguments) throws ReflectiveOperationException {
        status = null;
        shutdown = () -> {};
        try {
            Class.forName(tool).getMethod("main", String[].class).invoke(null, (Object) arguments);
        } catch (InvocationTargetException e) {
            if (!(e.getCause() instanceof Exited)) {
                e.getCause().printStackTrace();
                status = 1;
            }
        }
        shutdown.run();
        return status == null ? 0 : status;
    }
}
