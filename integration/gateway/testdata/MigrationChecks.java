import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;

/** Rehearses the move to the gateway and the way back. One producer is the application before the change, and one after. */
final class MigrationChecks {
    static void start(Checks checks, Client client) throws Exception {
        DefaultMQProducer direct = Client.start(new DefaultMQProducer(), Checks.setting("NAME_SERVER"));
        DefaultMQProducer viaGateway = client.producer;

        checks.check("after the cut-over the broker's timers still fire, and their handles still recall", () -> {
            direct.send(Client.message("warm-up")); // The timers below must not be used up by a slow first send.
            long due = Client.in(12_000);
            SendResult unwanted = send(direct, "old-recalled", due);
            send(direct, "old-kept", due + 2_000); // A broker's timers have a precision of one second.

            Checks.assertEquals(unwanted.getMsgId(), viaGateway.recallMessage(Client.TOPIC, unwanted.getRecallHandle()));
            client.awaitPassed("old-kept");
            Checks.assertEquals(0, client.arrived("old-recalled").size());
        });

        checks.check("after the way back delayd still delivers what it holds", () -> {
            var leaving = Client.start(new DefaultMQProducer(), Client.GATEWAY);
            long due = Client.in(5_000);
            send(leaving, "left-behind", due);
            leaving.shutdown();
            client.awaitHeld("left-behind", due);
        });

        checks.check("after the way back a broker refuses delayd's handles", () -> {
            SendResult held = send(viaGateway, "out-of-reach", Client.in(3_600_000));

            Checks.assertRefused("timestamp invalid", () -> direct.recallMessage(Client.TOPIC, held.getRecallHandle()));
            Checks.assertEquals("scheduled", Checks.stateInDelayd(held.getMsgId()));
        });
    }

    /** Sends to one queue, so that a message which has arrived shows that no earlier one is still to come. */
    private static SendResult send(DefaultMQProducer producer, String key, long due) throws Exception {
        Message message = Client.message(key);
        message.setDeliverTimeMs(due);
        return producer.send(message, Client.queue(0));
    }
}
