import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.regex.Pattern;

/**
 * Runs checks side by side in one JVM, since they mostly wait. It prints "CHECK name|failure" for each,
 * with nothing after the bar if it passed, and the Go test makes a subtest of every such line.
 */
final class Checks {
    /** How long to wait before giving up, in milliseconds. It says nothing about speed. */
    static final int PATIENCE = 90_000;

    interface Body {
        void run() throws Exception;
    }

    private final List<Thread> running = new ArrayList<>();

    Checks() {
        // Otherwise the client's threads would keep a program alive whose set-up has failed.
        Thread.currentThread().setUncaughtExceptionHandler((thread, e) -> {
            e.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
    }

    void check(String name, Body body) {
        var thread = new Thread(() -> {
            var failure = new StringWriter();
            try {
                body.run();
            } catch (Throwable e) {
                e.printStackTrace(new PrintWriter(failure));
            }
            System.out.println("CHECK " + name + "|" + failure.toString().replace("\n", "\\n"));
        });
        running.add(thread);
        thread.start();
    }

    /** Waits for the checks, and ends the program without the seconds that a client takes to shut down. */
    void finish() throws InterruptedException {
        for (Thread thread : running) {
            thread.join();
        }
        Runtime.getRuntime().halt(0);
    }

    /** Returns a setting that the Go test has put in the environment. */
    static String setting(String name) {
        return Objects.requireNonNull(System.getenv(name), name);
    }

    /** Returns the state in which delayd's API reports a message. */
    static String stateInDelayd(String id) throws IOException {
        try (var in = URI.create(setting("API") + "/v1/messages/" + id).toURL().openStream()) {
            var json = new String(in.readAllBytes(), StandardCharsets.UTF_8);
            return Pattern.compile("\"state\": ?\"(\\w+)\"").matcher(json).results().findFirst().orElseThrow().group(1);
        }
    }

    static void await(String what, Callable<Boolean> condition) throws Exception {
        for (long giveUp = System.currentTimeMillis() + PATIENCE; !condition.call(); Thread.sleep(50)) {
            assertTrue(System.currentTimeMillis() < giveUp, "gave up waiting for " + what);
        }
    }

    static void assertTrue(boolean holds, String failure) {
        if (!holds) {
            throw new AssertionError(failure);
        }
    }

    static void assertEquals(Object want, Object got) {
        assertTrue(Objects.equals(want, got), "got " + got + ", want " + want);
    }

    /** Asserts that the call throws, and that the exception or one of its causes gives this reason. */
    static void assertRefused(String reason, Body call) {
        try {
            call.run();
        } catch (Exception e) {
            for (Throwable cause = e; cause != null; cause = cause.getCause()) {
                if (String.valueOf(cause.getMessage()).contains(reason)) {
                    return;
                }
            }
            throw new AssertionError("refused, but not for \"" + reason + "\"", e);
        }
        throw new AssertionError("not refused");
    }
}
