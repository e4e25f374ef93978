import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.common.message.Message;

/** Checks the Java client 5.3, and rehearses the migration with it. */
public final class Java53 {
    public static void main(String[] args) throws Exception {
        var checks = new Checks();
        var client = new Client();
        Java5.start(checks, client);
        MigrationChecks.start(checks, client);

        // The client 5.5 refuses this by itself.
        checks.check("a delayed transaction is refused, with advice", () -> {
            var transactional = PassChecks.transactional();
            Message message = Client.message("delayed-transaction");
            message.setDelayTimeSec(1);
            Checks.assertRefused("relay", () -> transactional.sendMessageInTransaction(message, LocalTransactionState.COMMIT_MESSAGE));
        });
        checks.finish();
    }
}
