import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.rocketmq.client.apis.ClientConfiguration;
import org.apache.rocketmq.client.apis.ClientServiceProvider;
import org.apache.rocketmq.client.apis.consumer.FilterExpression;
import org.apache.rocketmq.client.apis.message.MessageBuilder;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.Producer;

/** Checks the gRPC client, whose endpoint is RocketMQ's own proxy. The proxy's name server is the gateway. */
public final class Grpc {
    private static final String TOPIC = Checks.setting("TOPIC");
    private static final ClientServiceProvider PROVIDER = ClientServiceProvider.loadService();

    public static void main(String[] args) throws Exception {
        var checks = new Checks();
        var configuration = ClientConfiguration.newBuilder()
            .setEndpoints(args[0]).enableSsl(false).setRequestTimeout(Duration.ofMillis(Checks.PATIENCE)).build();
        Producer producer = PROVIDER.newProducerBuilder().setClientConfiguration(configuration).setTopics(TOPIC).build();

        checks.check("a delayed send arrives as it was sent, and is then too late to recall", () -> {
            var consumer = PROVIDER.newSimpleConsumerBuilder().setClientConfiguration(configuration)
                .setConsumerGroup(TOPIC + "-reader").setAwaitDuration(Duration.ofSeconds(5))
                .setSubscriptionExpressions(Map.of(TOPIC, FilterExpression.SUB_ALL)).build();
            long due = System.currentTimeMillis() + 2_000;
            var sent = producer.send(message(due).setTag("timeout").setKeys("order-1").addProperty("note", "kept").build());

            var arrivals = new ArrayList<MessageView>();
            Checks.await("the message", () -> arrivals.addAll(consumer.receive(1, Duration.ofMinutes(5))));
            Checks.assertTrue(System.currentTimeMillis() >= due, "it is early");
            MessageView got = arrivals.get(0);
            Checks.assertEquals(List.of(sent.getMessageId(), "body", "timeout", List.of("order-1"), "kept", "" + due), List.of(
                got.getMessageId(), StandardCharsets.UTF_8.decode(got.getBody()).toString(), got.getTag().orElseThrow(),
                List.copyOf(got.getKeys()), got.getProperties().get("note"), got.getProperties().get("DELAYD_DUE_MS")));
            Checks.assertRefused("too late", () -> producer.recallMessage(TOPIC, sent.getRecallHandle()));
        });

        checks.check("a timer of 30 days, and its recall", () -> {
            var sent = producer.send(message(System.currentTimeMillis() + Duration.ofDays(30).toMillis()).build());
            Checks.assertEquals("scheduled", Checks.stateInDelayd(sent.getMessageId().toString()));

            Checks.assertEquals(sent.getMessageId(), producer.recallMessage(TOPIC, sent.getRecallHandle()).getMessageId());
            Checks.assertEquals("cancelled", Checks.stateInDelayd(sent.getMessageId().toString()));
        });
        checks.finish();
    }

    private static MessageBuilder message(long due) {
        return PROVIDER.newMessageBuilder().setTopic(TOPIC).setBody("body".getBytes()).setDeliveryTimestamp(due);
    }
}
