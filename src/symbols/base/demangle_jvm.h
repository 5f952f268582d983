/* Reads the names that perf's agent gives to Java methods, such as Lcom/shop/Cart;add(I[J)V. */
#pragma once

/* As the JVM's own perf map has it: "void com.shop.Cart.add(int, long[])". NULL if `symbol` is not
 * of that form. */
char *demangle_jvm(const char *symbol);
