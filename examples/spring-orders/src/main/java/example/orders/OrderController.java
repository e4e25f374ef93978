package example.orders;

import static org.springframework.format.annotation.DurationFormat.Style.COMPOSITE;

import java.time.Duration;
import org.springframework.format.annotation.DurationFormat;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ResponseStatusException;

/** The shop's HTTP API. */
@RestController
@RequestMapping("/orders")
class OrderController {
    private final Orders orders;

    OrderController(Orders orders) {
        this.orders = orders;
    }

    @PostMapping
    Order place(@RequestParam(defaultValue = "30m") @DurationFormat(style = COMPOSITE) Duration payWithin) {
        if (payWithin.isNegative() || payWithin.isZero()) {
            throw new ResponseStatusException(HttpStatus.BAD_REQUEST, "payWithin must be positive, such as 30m");
        }
        return orders.place(payWithin);
    }

    @GetMapping("/{id}")
    ResponseEntity<Order> get(@PathVariable String id) {
        return ResponseEntity.of(orders.find(id));
    }

    @PostMapping("/{id}/pay")
    ResponseEntity<Order> pay(@PathVariable String id) {
        var order = orders.pay(id);
        if (order.isPresent() && order.get().state() == Order.State.CLOSED) {
            throw new ResponseStatusException(HttpStatus.CONFLICT, "the order has been closed");
        }
        return ResponseEntity.of(order);
    }
}
