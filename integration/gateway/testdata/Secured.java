import java.nio.charset.StandardCharsets;
import org.apache.rocketmq.acl.common.AclClientRPCHook;
import org.apache.rocketmq.acl.common.SessionCredentials;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.remoting.exception.RemotingException;

/**
 * Sends through the gateway with TLS and a login, and prints what came of each try. Its arguments are
 * the gateway's address, the authority's certificate, an access key and its secret. It compiles against
 * every release of the client.
 */
public final class Secured {
    private static final int PATIENCE = 90_000;

    interface Attempt {
        Object run() throws Exception;
    }

    public static void main(String[] args) throws Exception {
        System.setProperty("tls.test.mode.enable", "false");
        System.setProperty("tls.client.authServer", "true");
        System.setProperty("tls.client.trustCertPath", args[1]);
        var right = producer("right", args[0], new SessionCredentials(args[2], args[3], "a-token"));
        var wrong = producer("wrong", args[0], new SessionCredentials(args[2], "a-wrong-secret"));

        warmUp(right);
        report("plain", () -> right.send(message("java", "java-plain", 0)).getSendStatus());
        report("delayed", () -> right.send(message("java", "java-delayed", 1)).getSendStatus());
        report("wrong key", () -> wrong.send(message("java", "java-wrong-key", 1)).getSendStatus());
        report("forbidden", () -> right.send(message("payroll", "java-forbidden", 1)).getSendStatus());

        SendResult later = right.send(message("java", "java-recalled", 18));
        report("wrong recall", () -> recall(wrong, later));
        report("recall", () -> recall(right, later).equals(later.getMsgId()));
        Runtime.getRuntime().halt(0);
    }

    private static DefaultMQProducer producer(String name, String gateway, SessionCredentials login) throws Exception {
        var producer = new DefaultMQProducer(name, new AclClientRPCHook(login));
        producer.setInstanceName(name);
        producer.setUseTLS(true);
        producer.setNamesrvAddr(gateway);
        producer.setSendMsgTimeout(PATIENCE);
        producer.setMqClientApiTimeout(PATIENCE);
        producer.start();
        return producer;
    }

    /** Waits for the first connections, whose TLS handshakes can outlast the client's own tries on a busy machine. */
    private static void warmUp(DefaultMQProducer producer) throws Exception {
        for (long giveUp = System.currentTimeMillis() + PATIENCE; ; Thread.sleep(200)) {
            try {
                producer.send(message("java", "java-first", 18));
                return;
            } catch (MQClientException | RemotingException e) {
                if (System.currentTimeMillis() > giveUp) {
                    throw e;
                }
            }
        }
    }

    /** Returns a message whose body is long enough to be compressed. Its text isn't ASCII, which a signature must survive. */
    private static Message message(String topic, String id, int level) {
        var message = new Message(topic, "订单 \"7\" 😀", id.repeat(1000).getBytes(StandardCharsets.UTF_8));
        if (level > 0) {
            message.setDelayTimeLevel(level);
            message.putUserProperty("DELAYD_ID", id);
        }
        return message;
    }

    /** Calls recallMessage by reflection, since the client 4.9 has none. */
    private static Object recall(DefaultMQProducer producer, SendResult sent) throws Exception {
        Object handle = SendResult.class.getMethod("getRecallHandle").invoke(sent);
        return DefaultMQProducer.class.getMethod("recallMessage", String.class, String.class).invoke(producer, "java", handle);
    }

    private static void report(String what, Attempt attempt) {
        try {
            System.out.println(what + ": " + attempt.run());
        } catch (Throwable e) {
            while (e.getCause() != null) {
                e = e.getCause();
            }
            System.out.println(what + ": " + e.getMessage().lines().findFirst().orElse(""));
        }
    }
}
