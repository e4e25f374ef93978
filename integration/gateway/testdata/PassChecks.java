import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/** What must go on working through the gateway, with every release of the Java client. */
final class PassChecks {
    static void start(Checks checks, Client client) {
        checks.check("a plain send", () -> {
            var sent = client.producer.send(Client.message("plain"));
            var got = client.awaitPassed("plain");
            Checks.assertEquals(List.of(sent.getMsgId(), sent.getQueueOffset()), List.of(got.getMsgId(), got.getQueueOffset()));
        });

        checks.check("a plain batch", () -> {
            client.producer.send(List.of(Client.message("plain-batch"), Client.message("plain-batch")));
            client.await("plain-batch", 2);
            client.awaitPassed("plain-batch");
        });

        checks.check("a transaction that commits when the broker checks back", () -> {
            transactional().sendMessageInTransaction(Client.message("checked", "CHECK_IMMUNITY_TIME_IN_SECONDS", "1"), LocalTransactionState.UNKNOW);
            client.awaitPassed("checked");
        });

        checks.check("a consumer fails on a delayed message, and gets it again", () -> {
            var tries = new CopyOnWriteArrayList<Integer>();
            var consumer = Client.consumer(Client.TOPIC + "-retrying", "retry");
            consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
                tries.add(messages.get(0).getReconsumeTimes());
                context.setDelayLevelWhenNextConsume(1);
                return tries.size() == 1 ? ConsumeConcurrentlyStatus.RECONSUME_LATER : ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
            });
            consumer.start();
            Message message = Client.message("retried", "TIMER_DELAY_SEC", "1");
            message.setTags("retry");
            client.producer.send(message);
            Checks.await("the second try", () -> tries.size() == 2);
            Checks.assertEquals(List.of(0, 1), tries);
        });
    }

    /** Starts a producer whose local transaction ends as the send's argument says, and commits if the broker asks. */
    static TransactionMQProducer transactional() throws Exception {
        var producer = new TransactionMQProducer();
        producer.setTransactionListener(new TransactionListener() {
            public LocalTransactionState executeLocalTransaction(Message message, Object outcome) {
                return (LocalTransactionState) outcome;
            }

            public LocalTransactionState checkLocalTransaction(MessageExt message) {
                return LocalTransactionState.COMMIT_MESSAGE;
            }
        });
        producer.setHeartbeatBrokerInterval(1_000); // A broker checks back only with a producer whose heartbeat it has had.
        return Client.start(producer, Client.GATEWAY);
    }
}
