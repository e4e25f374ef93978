import java.nio.charset.StandardCharsets;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/**
 * Schedules an order's timeout inside a RocketMQ transaction, through delayd's relay.
 * Order 1 is committed, order 2 is rolled back, and order 3 is committed when the broker checks back.
 * See docs/guides/transactions.md.
 */
public final class TransactionalOrders implements TransactionListener {
    /** Stands in for the shop's database. */
    private final Set<String> savedOrders = ConcurrentHashMap.newKeySet();
    private final CountDownLatch checkedBack = new CountDownLatch(1);

    static void place(TransactionMQProducer producer, String orderId, String inbox, String topic, String delay) throws Exception {
        Message message = new Message(inbox, "unpaid", orderId, ("close " + orderId).getBytes(StandardCharsets.UTF_8));
        message.putUserProperty("DELAYD_TOPIC", topic);
        message.putUserProperty("DELAYD_DELAY", delay);
        message.putUserProperty("DELAYD_ID", "close-" + orderId);
        producer.sendMessageInTransaction(message, orderId);
    }

    @Override
    public LocalTransactionState executeLocalTransaction(Message message, Object orderId) {
        if (orderId.equals("2")) {
            return LocalTransactionState.ROLLBACK_MESSAGE;
        }
        savedOrders.add((String) orderId);
        // For order 3 the broker gets no answer, as if the shop had died just after its commit.
        return orderId.equals("3") ? LocalTransactionState.UNKNOW : LocalTransactionState.COMMIT_MESSAGE;
    }

    @Override
    public LocalTransactionState checkLocalTransaction(MessageExt message) {
        if (message.getKeys().equals("3")) {
            checkedBack.countDown();
        }
        return savedOrders.contains(message.getKeys()) ? LocalTransactionState.COMMIT_MESSAGE : LocalTransactionState.ROLLBACK_MESSAGE;
    }

    public static void main(String[] args) throws Exception {
        if (args.length != 4) {
            System.err.println("usage: TransactionalOrders NAME_SERVER INBOX TOPIC DELAY");
            System.exit(2);
        }
        TransactionalOrders shop = new TransactionalOrders();
        ExecutorService checks = Executors.newSingleThreadExecutor();
        TransactionMQProducer producer = new TransactionMQProducer("shop");
        producer.setNamesrvAddr(args[0]);
        producer.setSendMsgTimeout(10_000);
        producer.setHeartbeatBrokerInterval(1000); // A broker checks back only with a producer that has sent it a heartbeat.
        producer.setTransactionListener(shop);
        producer.setExecutorService(checks);
        producer.start();
        try {
            for (String orderId : new String[] {"1", "2", "3"}) {
                place(producer, orderId, args[1], args[2], args[3]);
            }
            if (!shop.checkedBack.await(3, TimeUnit.MINUTES)) {
                throw new IllegalStateException("the broker has not checked back on order 3");
            }
            checks.shutdown();
            checks.awaitTermination(10, TimeUnit.SECONDS);
            // The answer is sent one way, so give it a moment to leave before the connection closes.
            Thread.sleep(200);
        } finally {
            producer.shutdown();
        }
    }
}
