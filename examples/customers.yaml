# yaml-language-server: $schema=../docs/recipe.schema.json
# What was known of the customer at each line of an order?
keep: [line, CustomerID]
steps:
  - filter: CustomerID is not null and Quantity > 0 and UnitPrice > 0  # no guests, returns or gifts
  - derive: {amount: Quantity * UnitPrice}
  - window:
      by: CustomerID
      order_by: [InvoiceDate, line]  # an order's lines share their time
      features:
        orders: {distinct: InvoiceNo}
        spent_30d: {sum: amount, span: 30d}
        usual_amount: {mean: amount, rows: 20}
        waited: {since: InvoiceNo, delay: 0}  # since an earlier order, not an earlier line
  - impute: {columns: waited, strategy: constant, value: 0, indicator: true}
  - log: {columns: [amount, orders, spent_30d, usual_amount, waited], kind: log1p}
  - drop: [InvoiceNo, StockCode, Description, Quantity, InvoiceDate, UnitPrice]
  - one_hot: {columns: Country, max_levels: 3}
  - scale: {}
