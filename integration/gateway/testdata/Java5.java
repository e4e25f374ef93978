import java.time.Duration;
import java.util.List;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.compression.CompressionType;
import org.apache.rocketmq.common.message.Message;

/** Checks the Java client 5, which adds timers, recall and more kinds of compression. */
public final class Java5 {
    public static void main(String[] args) throws Exception {
        var checks = new Checks();
        start(checks, new Client());
        checks.finish();
    }

    static void start(Checks checks, Client client) {
        DefaultMQProducer producer = client.producer;
        SendChecks.start(checks, client);
        PassChecks.start(checks, client);

        checks.check("a timer of 30 days, and its recall", () -> {
            Message message = Client.message("month");
            message.setDeliverTimeMs(Client.in(Duration.ofDays(30).toMillis()));
            SendResult sent = producer.send(message);
            Checks.assertEquals("scheduled", Checks.stateInDelayd(sent.getMsgId()));

            Checks.assertEquals(sent.getMsgId(), producer.recallMessage(Client.TOPIC, sent.getRecallHandle()));
            Checks.assertEquals("cancelled", Checks.stateInDelayd(sent.getMsgId()));
        });

        checks.check("a recall after the delivery is refused", () -> {
            Message message = Client.message("recalled-late");
            message.setDelayTimeMs(500);
            long due = Client.in(500);
            String handle = producer.send(message).getRecallHandle();
            client.awaitHeld("recalled-late", due);
            Checks.assertRefused("too late", () -> producer.recallMessage(Client.TOPIC, handle));
        });

        checks.check("each member of a batch gets its own delay", () -> {
            long now = Client.in(0);
            producer.send(List.of(Client.message("member-1", "DELAYD_DELAY", "3s"), Client.message("member-2", "DELAYD_DELAY", "1s")));
            client.awaitHeld("member-1", now + 3_000);
            client.awaitHeld("member-2", now + 1_000);
        });

        checks.check("each kind of compression", () -> {
            var compressing = Client.start(new DefaultMQProducer(), Client.GATEWAY);
            for (CompressionType type : CompressionType.values()) {
                String body = type.name().repeat(5_000);
                Message message = Client.message(type.name());
                message.setBody(body.getBytes());
                message.setDelayTimeMs(100);
                long due = Client.in(100);
                compressing.setCompressType(type);
                compressing.send(message);
                Checks.assertTrue(body.equals(new String(client.awaitHeld(type.name(), due).getBody())), type + " has changed the body");
            }
        });
    }
}
