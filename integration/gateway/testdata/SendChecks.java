import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.client.producer.selector.SelectMessageQueueByHash;
import org.apache.rocketmq.common.message.Message;

/** The delayed sends that every release of the Java client can make. */
final class SendChecks {
    static void start(Checks checks, Client client) {
        DefaultMQProducer producer = client.producer;

        checks.check("a delay level", () -> {
            Message message = Client.message("level");
            message.setDelayTimeLevel(2);
            long due = Client.in(5_000);
            Checks.assertEquals(SendStatus.SEND_OK, producer.send(message).getSendStatus());
            client.awaitHeld("level", due);
        });

        checks.check("each property that gives a delay", () -> {
            long due = Client.in(2_000);
            String[][] delays = {{"TIMER_DELIVER_MS", "" + due}, {"TIMER_DELAY_MS", "2000"}, {"TIMER_DELAY_SEC", "2"}, {"DELAYD_DELAY", "2s"}};
            for (String[] delay : delays) {
                producer.send(Client.message(delay[0], delay));
            }
            for (String[] delay : delays) {
                client.awaitHeld(delay[0], due);
            }
        });

        checks.check("the consumer sees what the producer sent", () -> {
            String body = "long enough to be compressed ".repeat(1_000);
            String chinese = "\u8ba2\u5355\u8d85\u65f6"; // Escaped, since Java reads its source in the locale's encoding.
            Message message = new Message(Client.TOPIC, chinese, "fields second-key", -7, body.getBytes(StandardCharsets.UTF_8), true);
            message.putUserProperty("note", chinese);
            message.setDelayTimeLevel(1);
            long due = Client.in(1_000);
            String id = producer.send(message).getMsgId();

            var got = client.awaitHeld("fields", due);
            Checks.assertEquals(List.of(id, -7, chinese, "fields second-key", chinese),
                List.of(got.getMsgId(), got.getFlag(), got.getTags(), got.getKeys(), got.getUserProperty("note")));
            Checks.assertTrue(body.equals(new String(got.getBody(), StandardCharsets.UTF_8)), "the body has changed");
        });

        checks.check("an asynchronous send", () -> {
            long due = Client.in(1_000);
            var result = new CompletableFuture<SendResult>();
            producer.send(Client.message("async", "TIMER_DELAY_SEC", "1"), new SendCallback() {
                public void onSuccess(SendResult sent) { result.complete(sent); }
                public void onException(Throwable e) { result.completeExceptionally(e); }
            });
            Checks.assertEquals(result.get().getMsgId(), client.awaitHeld("async", due).getMsgId());
        });

        checks.check("a one-way send", () -> {
            long due = Client.in(1_000);
            producer.sendOneway(Client.message("one-way", "TIMER_DELAY_SEC", "1"));
            client.awaitHeld("one-way", due);
        });

        checks.check("the VIP channel", () -> {
            var vip = new DefaultMQProducer();
            vip.setVipChannelEnabled(true);
            long due = Client.in(1_000);
            Client.start(vip, Client.GATEWAY).send(Client.message("vip-delayed", "TIMER_DELAY_SEC", "1"));
            vip.send(Client.message("vip-plain"));
            client.awaitHeld("vip-delayed", due);
            client.awaitPassed("vip-plain");
        });

        checks.check("an orderly producer keeps its order and its queue", () -> {
            for (String order : List.of("order-1", "order-2", "order-3")) {
                long due = Client.in(1_000);
                var sent = new ArrayList<String>();
                for (int step = 0; step < 20; step++) {
                    Message message = Client.message(order, "TIMER_DELAY_SEC", "1");
                    SendResult result = producer.send(message, new SelectMessageQueueByHash(), order);
                    sent.add(result.getMsgId() + " on queue " + result.getMessageQueue().getQueueId());
                }
                client.awaitHeld(order, due);
                Checks.assertEquals(sent, client.await(order, 20).stream().map(m -> m.getMsgId() + " on queue " + m.getQueueId()).toList());
            }
        });

        checks.check("a send that is repeated on another queue is held once", () -> {
            Message message = Client.message("repeated", "TIMER_DELAY_SEC", "1");
            producer.send(message, Client.queue(0));
            producer.send(message, Client.queue(1));
            for (int queue : List.of(0, 1)) {
                producer.send(Client.message("after-repeated", "TIMER_DELAY_SEC", "1"), Client.queue(queue));
            }
            client.await("after-repeated", 2);
            Checks.assertEquals(1, client.arrived("repeated").size());
        });

        checks.check("DELAYD_CANCEL", () -> {
            producer.send(Client.message("unwanted", "DELAYD_ID", "order-4711", "DELAYD_DELAY", "1h"));
            Checks.assertEquals("scheduled", Checks.stateInDelayd("order-4711"));
            producer.send(Client.message("cancel", "DELAYD_CANCEL", "order-4711"));
            Checks.assertEquals("cancelled", Checks.stateInDelayd("order-4711"));
        });

        checks.check("DELAYD_CANCEL of a delivered message is refused", () -> {
            producer.send(Client.message("gone", "DELAYD_ID", "order-4712", "DELAYD_DELAY", "1ms"));
            client.await("gone", 1);
            Checks.assertRefused("too late", () -> producer.send(Client.message("cancel", "DELAYD_CANCEL", "order-4712")));
        });

        checks.check("a delay that makes no sense is refused", () ->
            Checks.assertRefused("DELAYD_DELAY", () -> producer.send(Client.message("nonsense", "DELAYD_DELAY", "soon"))));

        checks.check("a missing topic is refused", () -> {
            Message message = Client.message("lost", "TIMER_DELAY_SEC", "1");
            message.setTopic("missing");
            // A client that knows the broker sends to a given queue without a route, as it would with a stale one.
            producer.send(Client.message("before-lost"));
            var queue = Client.queue(0);
            queue.setTopic("missing");
            Checks.assertRefused("CODE: 17", () -> producer.send(message, queue));
        });
    }
}
