// Each function tests operations against values worked out from the StableHLO specification.

func.func @shifts_ignore_the_signedness_of_the_type() {
  %a = stablehlo.constant dense<[200, 7]> : tensor<2xui8>
  %n = stablehlo.constant dense<[2, 9]> : tensor<2xui8>
  %0 = stablehlo.shift_right_arithmetic %a, %n : tensor<2xui8>
  check.expect_eq_const %0, dense<[242, 0]> : tensor<2xui8>
  %b = stablehlo.constant dense<[-8, -8]> : tensor<2xi4>
  %m = stablehlo.constant dense<[1, -1]> : tensor<2xi4>
  %1 = stablehlo.shift_right_logical %b, %m : tensor<2xi4>
  check.expect_eq_const %1, dense<[4, 0]> : tensor<2xi4>
  return
}

func.func @upper_halves_of_products() {
  %a = stablehlo.constant dense<[-1, 0x7FFFFFFFFFFFFFFF, -9223372036854775808, -4294967297]> : tensor<4xi64>
  %b = stablehlo.constant dense<[1, 0x7FFFFFFFFFFFFFFF, 3, -4294967297]> : tensor<4xi64>
  %0 = "chlo.mulhi"(%a, %b) : (tensor<4xi64>, tensor<4xi64>) -> tensor<4xi64>
  check.expect_eq_const %0, dense<[-1, 0x3FFFFFFFFFFFFFFF, -2, 1]> : tensor<4xi64>
  %c = stablehlo.constant dense<0xFFFFFFFFFFFFFFFF> : tensor<ui64>
  %1 = "chlo.mulhi"(%c, %c) : (tensor<ui64>, tensor<ui64>) -> tensor<ui64>
  check.expect_eq_const %1, dense<0xFFFFFFFFFFFFFFFE> : tensor<ui64>
  %d = stablehlo.constant dense<200> : tensor<ui8>
  %2 = "chlo.mulhi"(%d, %d) : (tensor<ui8>, tensor<ui8>) -> tensor<ui8>
  check.expect_eq_const %2, dense<156> : tensor<ui8>
  return
}

func.func @comparisons_of_special_values() {
  %a = stablehlo.constant dense<[0xFFC00000, -0.0, 0x7F800000, -2.0, 0x7FC00000]> : tensor<5xf32>
  %b = stablehlo.constant dense<[0xFF800000, 0.0, 0x7FC00000, -3.0, 0x7FC00000]> : tensor<5xf32>
  %0 = stablehlo.compare LT, %a, %b, TOTALORDER : (tensor<5xf32>, tensor<5xf32>) -> tensor<5xi1>
  check.expect_eq_const %0, dense<[true, true, true, false, false]> : tensor<5xi1>
  %1 = stablehlo.compare NE, %a, %b : (tensor<5xf32>, tensor<5xf32>) -> tensor<5xi1>
  check.expect_eq_const %1, dense<[true, false, true, true, true]> : tensor<5xi1>
  %2 = chlo.is_inf %b : tensor<5xf32> -> tensor<5xi1>
  check.expect_eq_const %2, dense<[true, false, false, false, false]> : tensor<5xi1>
  %3 = stablehlo.is_finite %a : (tensor<5xf32>) -> tensor<5xi1>
  check.expect_eq_const %3, dense<[false, true, false, true, false]> : tensor<5xi1>
  %z = stablehlo.constant dense<[(0.0, 1.0), (1.0, 0.0)]> : tensor<2xcomplex<f32>>
  %4 = stablehlo.convert %z : (tensor<2xcomplex<f32>>) -> tensor<2xi1>
  check.expect_eq_const %4, dense<[false, true]> : tensor<2xi1>
  return
}

func.func @reduced_precision() {
  %a = stablehlo.constant dense<[0x7FF0000000000000, 0x7FFFFFFFFFFFFFFF, 1.0e-5, 65519.0, -65520.0]> : tensor<5xf64>
  %0 = stablehlo.reduce_precision %a, format = e5m10 : tensor<5xf64>
  check.expect_eq_const %0, dense<[0x7FF0000000000000, 0x7FFFFFFFFFFFFFFF, 0.0, 65504.0, 0xFFF0000000000000]> : tensor<5xf64>
  %b = stablehlo.constant dense<[1.4, 1.5, -3.0, 3.1]> : tensor<4xf32>
  %1 = stablehlo.reduce_precision %b, format = e8m0 : tensor<4xf32>
  check.expect_eq_const %1, dense<[1.0, 2.0, -2.0, 4.0]> : tensor<4xf32>
  return
}

func.func @broadcasts() {
  %a = stablehlo.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>
  %0 = stablehlo.broadcast_in_dim %a, dims = [2, 0] : (tensor<2x3xi32>) -> tensor<3x1x2xi32>
  check.expect_eq_const %0, dense<[[[1, 4]], [[2, 5]], [[3, 6]]]> : tensor<3x1x2xi32>
  %b = stablehlo.constant dense<[10, 20]> : tensor<2xi32>
  %1 = stablehlo.broadcast %b, sizes = [2] : (tensor<2xi32>) -> tensor<2x2xi32>
  check.expect_eq_const %1, dense<[[10, 20], [10, 20]]> : tensor<2x2xi32>
  %2 = chlo.broadcast_add %a, %b {broadcast_dimensions = array<i64: 0>}
    : (tensor<2x3xi32>, tensor<2xi32>) -> tensor<2x3xi32>
  check.expect_eq_const %2, dense<[[11, 12, 13], [24, 25, 26]]> : tensor<2x3xi32>
  %c = stablehlo.constant dense<[[1], [2]]> : tensor<2x1xi32>
  %3 = chlo.broadcast_multiply %c, %b : (tensor<2x1xi32>, tensor<2xi32>) -> tensor<2x2xi32>
  check.expect_eq_const %3, dense<[[10, 20], [20, 40]]> : tensor<2x2xi32>
  %4 = "chlo.constant_like"(%b) {value = 7.0 : f32} : (tensor<2xi32>) -> tensor<2xf32>
  check.expect_eq_const %4, dense<7.0> : tensor<2xf32>
  return
}

func.func @dynamic_types_with_constant_shapes() {
  %six = stablehlo.constant dense<[6]> : tensor<1xi32>
  %0 = stablehlo.dynamic_iota %six, dim = 0 : (tensor<1xi32>) -> tensor<?xi32>
  %size = stablehlo.get_dimension_size %0, dim = 0 : (tensor<?xi32>) -> tensor<i32>
  %two = stablehlo.constant dense<2> : tensor<i32>
  %half = stablehlo.divide %size, %two : tensor<i32>
  %rows = stablehlo.reshape %half : (tensor<i32>) -> tensor<1xi32>
  %columns = stablehlo.constant dense<2> : tensor<1xi32>
  %shape = stablehlo.concatenate %rows, %columns, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  %1 = stablehlo.dynamic_reshape %0, %shape : (tensor<?xi32>, tensor<2xi32>) -> tensor<?x?xi32>
  %starts = stablehlo.constant dense<[0, 1]> : tensor<2xi32>
  %strides = stablehlo.constant dense<[2, 1]> : tensor<2xi32>
  %2 = stablehlo.real_dynamic_slice %1, %starts, %shape, %strides
    : (tensor<?x?xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<2x1xi32>
  check.expect_eq_const %2, dense<[[1], [5]]> : tensor<2x1xi32>
  return
}

func.func @products_and_reductions() {
  %a = stablehlo.constant dense<[[100, 2], [3, 4]]> : tensor<2x2xi8>
  %b = stablehlo.constant dense<[100, 1]> : tensor<2xi8>
  %0 = stablehlo.dot %a, %b : (tensor<2x2xi8>, tensor<2xi8>) -> tensor<2xi32>
  check.expect_eq_const %0, dense<[10002, 304]> : tensor<2xi32>
  %five = stablehlo.constant dense<5> : tensor<i8>
  %1 = stablehlo.reduce(%a init: %five) applies stablehlo.maximum across dimensions = [1]
    : (tensor<2x2xi8>, tensor<i8>) -> tensor<2xi8>
  check.expect_eq_const %1, dense<[100, 5]> : tensor<2xi8>
  %one = stablehlo.constant dense<1> : tensor<i8>
  %2 = stablehlo.reduce(%a init: %one) across dimensions = [1, 0] : (tensor<2x2xi8>, tensor<i8>) -> tensor<i32>
    reducer(%x: tensor<i32>, %y: tensor<i32>) {
      %product = stablehlo.multiply %x, %y : tensor<i32>
      stablehlo.return %product : tensor<i32>
    }
  check.expect_eq_const %2, dense<2400> : tensor<i32>
  return
}

func.func @batch_normalization() {
  %x = stablehlo.constant dense<[[0.0, 1.0], [3.0, 1.0], [6.0, 4.0]]> : tensor<3x2xf64>
  %scale = stablehlo.constant dense<[3.0, 5.0]> : tensor<2xf64>
  %offset = stablehlo.constant dense<[1.0, 0.0]> : tensor<2xf64>
  %y, %mean, %variance = "stablehlo.batch_norm_training"(%x, %scale, %offset)
    {epsilon = 3.0 : f32, feature_index = 1 : i64}
    : (tensor<3x2xf64>, tensor<2xf64>, tensor<2xf64>) -> (tensor<3x2xf64>, tensor<2xf64>, tensor<2xf64>)
  check.expect_eq_const %mean, dense<[3.0, 2.0]> : tensor<2xf64>
  check.expect_eq_const %variance, dense<[6.0, 2.0]> : tensor<2xf64>
  check.expect_almost_eq_const %y, dense<[[-2.0, -2.23607], [1.0, -2.23607], [4.0, 4.47214]]> : tensor<3x2xf64>
  %z = "stablehlo.batch_norm_inference"(%x, %scale, %offset, %mean, %variance)
    {epsilon = 3.0 : f32, feature_index = 1 : i64}
    : (tensor<3x2xf64>, tensor<2xf64>, tensor<2xf64>, tensor<2xf64>, tensor<2xf64>) -> tensor<3x2xf64>
  check.expect_eq %y, %z : tensor<3x2xf64>
  %g = stablehlo.constant dense<[[3.0, 0.0], [0.0, 0.0], [0.0, 0.0]]> : tensor<3x2xf64>
  %d:3 = "stablehlo.batch_norm_grad"(%x, %scale, %mean, %variance, %g)
    {epsilon = 3.0 : f32, feature_index = 1 : i64}
    : (tensor<3x2xf64>, tensor<2xf64>, tensor<2xf64>, tensor<2xf64>, tensor<3x2xf64>)
    -> (tensor<3x2xf64>, tensor<2xf64>, tensor<2xf64>)
  check.expect_almost_eq_const %d#0, dense<[[1.0, 0.0], [-1.0, 0.0], [0.0, 0.0]]> : tensor<3x2xf64>
  check.expect_almost_eq_const %d#1, dense<[-3.0, 0.0]> : tensor<2xf64>
  check.expect_almost_eq_const %d#2, dense<[3.0, 0.0]> : tensor<2xf64>
  return
}

func.func @branches_and_maps() {
  %a = stablehlo.constant dense<[1, 2]> : tensor<2xi32>
  %no = stablehlo.constant dense<false> : tensor<i1>
  %0 = "stablehlo.if"(%no) ({
    stablehlo.return %a : tensor<2xi32>
  }, {
    %negated = stablehlo.negate %a : tensor<2xi32>
    stablehlo.return %negated : tensor<2xi32>
  }) : (tensor<i1>) -> tensor<2xi32>
  check.expect_eq_const %0, dense<[-1, -2]> : tensor<2xi32>
  %outside = stablehlo.constant dense<-5> : tensor<i32>
  %1 = "stablehlo.case"(%outside) ({
    stablehlo.return %a : tensor<2xi32>
  }, {
    stablehlo.return %0 : tensor<2xi32>
  }) : (tensor<i32>) -> tensor<2xi32>
  check.expect_eq_const %1, dense<[-1, -2]> : tensor<2xi32>
  %2 = "stablehlo.map"(%a) ({
  ^bb0(%x: tensor<i32>):
    %sum = stablehlo.add %x, %outside : tensor<i32>
    stablehlo.return %sum : tensor<i32>
  }) {dimensions = array<i64: 0>} : (tensor<2xi32>) -> tensor<2xi32>
  check.expect_eq_const %2, dense<[-4, -3]> : tensor<2xi32>
  return
}

func.func @a_loop_over_a_tuple_and_a_token() {
  %three = stablehlo.constant dense<3> : tensor<i32>
  %token = stablehlo.after_all : !stablehlo.token
  %start = stablehlo.tuple %three, %token : tuple<tensor<i32>, !stablehlo.token>
  %end = stablehlo.while(%s = %start) : tuple<tensor<i32>, !stablehlo.token>
  cond {
    %x = stablehlo.get_tuple_element %s[0] : (tuple<tensor<i32>, !stablehlo.token>) -> tensor<i32>
    %limit = stablehlo.constant dense<50> : tensor<i32>
    %more = stablehlo.compare LT, %x, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %x = stablehlo.get_tuple_element %s[0] : (tuple<tensor<i32>, !stablehlo.token>) -> tensor<i32>
    %y = stablehlo.multiply %x, %three : tensor<i32>
    %next = stablehlo.tuple %y, %token : tuple<tensor<i32>, !stablehlo.token>
    stablehlo.return %next : tuple<tensor<i32>, !stablehlo.token>
  }
  %0 = stablehlo.get_tuple_element %end[0] : (tuple<tensor<i32>, !stablehlo.token>) -> tensor<i32>
  check.expect_eq_const %0, dense<81> : tensor<i32>
  return
}

func.func private @double(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = stablehlo.add %x, %x : tensor<2xf32>
  return %0 : tensor<2xf32>
}

func.func @composites_and_sharding() {
  %a = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %0 = stablehlo.composite "my.double" %a {decomposition = @double} : (tensor<2xf32>) -> tensor<2xf32>
  %1 = sdy.sharding_constraint %0 <@mesh, [{"i"}]> : tensor<2xf32>
  %2 = stablehlo.custom_call @Sharding(%1) {mhlo.sharding = "{replicated}"} : (tensor<2xf32>) -> tensor<2xf32>
  %3 = stablehlo.fma %2, %a, %a : tensor<2xf32>
  check.expect_eq_const %3, dense<[3.0, 10.0]> : tensor<2xf32>
  return
}

func.func @a_gather_whose_sizes_are_an_operand() {
  %x = stablehlo.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>
  %corners = stablehlo.constant dense<[[1, 0], [0, 5]]> : tensor<2x2xi32>
  %sizes = stablehlo.constant dense<[1, 2]> : tensor<2xi64>
  %0 = "stablehlo.dynamic_gather"(%x, %corners, %sizes) {dimension_numbers = #stablehlo.gather<
    offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0, 1], index_vector_dim = 1>}
    : (tensor<2x3xi32>, tensor<2x2xi32>, tensor<2xi64>) -> tensor<2x2xi32>
  check.expect_eq_const %0, dense<[[4, 5], [2, 3]]> : tensor<2x2xi32>
  return
}

!i = tensor<i32>
!vector = tensor<2xf64>
!matrix = tensor<2x2xf64>
!work = tensor<7xf64>

func.func @the_lapack_calls_of_old_jax() {
  %0 = stablehlo.constant dense<0> : !i
  %1 = stablehlo.constant dense<1> : !i
  %2 = stablehlo.constant dense<2> : !i
  %a = stablehlo.constant dense<[[4.0, 0.0], [6.0, 13.0]]> : !matrix
  %l:2 = stablehlo.custom_call @lapack_dpotrf(%1, %1, %2, %a) : (!i, !i, !i, !matrix) -> (!matrix, !i)
  check.expect_eq_const %l#0, dense<[[2.0, 0.0], [3.0, 2.0]]> : !matrix
  %alpha = stablehlo.constant dense<4.0> : tensor<f64>
  %x = stablehlo.custom_call @blas_dtrsm(%0, %1, %1, %0, %2, %2, %1, %alpha, %l#0, %a)
    : (!i, !i, !i, !i, !i, !i, !i, tensor<f64>, !matrix, !matrix) -> !matrix
  check.expect_eq_const %x, dense<[[8.0, -12.0], [12.0, 8.0]]> : !matrix
  %lu:3 = stablehlo.custom_call @lapack_dgetrf(%1, %2, %2, %a)
    : (!i, !i, !i, !matrix) -> (!matrix, tensor<2xi32>, !i)
  check.expect_eq_const %lu#1, dense<2> : tensor<2xi32>
  %e:4 = stablehlo.custom_call @lapack_dsyevd(%0, %1, %2, %a)
    : (!i, !i, !i, !matrix) -> (!matrix, !vector, !i, !work)
  check.expect_almost_eq_const %e#1, dense<[4.0, 13.0]> : !vector

  %b = stablehlo.constant dense<[[3.0, 0.0], [4.0, 5.0]]> : !matrix
  %qr:4 = stablehlo.custom_call @lapack_dgeqrf(%1, %2, %2, %2, %b)
    : (!i, !i, !i, !i, !matrix) -> (!matrix, !vector, !i, !work)
  %q:3 = stablehlo.custom_call @lapack_dorgqr(%1, %2, %2, %2, %2, %qr#0, %qr#1)
    : (!i, !i, !i, !i, !i, !matrix, !vector) -> (!matrix, !i, !work)
  check.expect_almost_eq_const %q#0, dense<[[-0.6, -0.8], [-0.8, 0.6]]> : !matrix
  check.expect_eq %q#1, %0 : !i
  %svd:6 = stablehlo.custom_call @lapack_dgesdd(%0, %1, %1, %2, %2, %2, %b)
    : (!i, !i, !i, !i, !i, !i, !matrix) -> (!matrix, !vector, !matrix, !matrix, !i, !work)
  check.expect_almost_eq_const %svd#1, dense<[6.70820, 2.23607]> : !vector
  %v = stablehlo.abs %svd#3 : !matrix
  check.expect_almost_eq_const %v, dense<0.70711> : !matrix
  return
}

!pair = tensor<2xf32>

func.func @the_factors_of_a_product_are_not_narrowed() {
  %a = stablehlo.constant dense<131072.0> : !pair
  %b = stablehlo.constant dense<0.0009765625> : tensor<2xf16>
  %0 = stablehlo.dot %a, %b : (!pair, tensor<2xf16>) -> tensor<f16>
  check.expect_eq_const %0, dense<256.0> : tensor<f16>
  %1 = stablehlo.einsum %a, %b, config = "i,i->" : (!pair, tensor<2xf16>) -> tensor<f16>
  check.expect_eq_const %1, dense<256.0> : tensor<f16>
  %n = stablehlo.constant dense<[1024, 2048]> : tensor<2xi32>
  %2 = stablehlo.dot %n, %b : (tensor<2xi32>, tensor<2xf16>) -> tensor<i32>
  check.expect_eq_const %2, dense<3> : tensor<i32>
  %u = stablehlo.constant dense<9007199254740993> : tensor<2xui64>
  %3 = stablehlo.dot %u, %n : (tensor<2xui64>, tensor<2xi32>) -> tensor<i64>
  check.expect_eq_const %3, dense<-9223372036854772736> : tensor<i64>
  return
}

func.func @a_product_follows_its_algorithm() {
  // 1 + 2^-10 + 2^-20, and 1.
  %a = stablehlo.constant dense<[0x3F802008, 0x00000000]> : !pair
  %ones = stablehlo.constant dense<1.0> : !pair
  %0 = stablehlo.dot_general %a, %ones, contracting_dims = [0] x [0],
    algorithm = <lhs_precision_type = bf16, rhs_precision_type = f32, accumulation_type = f32,
      lhs_component_count = 1, rhs_component_count = 1, num_primitive_operations = 1, allow_imprecise_accumulation = false>
    : (!pair, !pair) -> tensor<f32>
  check.expect_eq_const %0, dense<1.0> : tensor<f32>
  %1 = stablehlo.dot_general %ones, %a, contracting_dims = [0] x [0],
    algorithm = <lhs_precision_type = bf16, rhs_precision_type = tf32, accumulation_type = f32,
      lhs_component_count = 1, rhs_component_count = 1, num_primitive_operations = 1, allow_imprecise_accumulation = false>
    : (!pair, !pair) -> tensor<f32>
  check.expect_eq_const %1, dense<0x3F802000> : tensor<f32>
  %2 = stablehlo.dot_general %a, %ones, contracting_dims = [0] x [0],
    algorithm = <lhs_precision_type = bf16, rhs_precision_type = bf16, accumulation_type = f32,
      lhs_component_count = 1, rhs_component_count = 1, num_primitive_operations = 6, allow_imprecise_accumulation = false>
    : (!pair, !pair) -> tensor<f32>
  check.expect_eq_const %2, dense<0x3F802008> : tensor<f32>
  %b = stablehlo.constant dense<[4097.0, 4099.0]> : !pair
  %c = stablehlo.constant dense<[4097.0, -4095.0]> : !pair
  %3 = "stablehlo.dot_general"(%b, %c) {
    dot_dimension_numbers = #stablehlo.dot<lhs_contracting_dimensions = [0], rhs_contracting_dimensions = [0]>,
    algorithm = #stablehlo.dot_algorithm<lhs_precision_type = f32, rhs_precision_type = f32, accumulation_type = f64,
      lhs_component_count = 1, rhs_component_count = 1, num_primitive_operations = 1, allow_imprecise_accumulation = false>
  } : (!pair, !pair) -> tensor<f32>
  check.expect_eq_const %3, dense<4.0> : tensor<f32>
  return
}

func.func private @larger_magnitude(%a: tensor<f32>, %b: tensor<f32>, %i: !i, %j: !i) -> tensor<i1> {
  %0 = stablehlo.abs %a : tensor<f32>
  %1 = stablehlo.abs %b : tensor<f32>
  %2 = stablehlo.compare LT, %1, %0 : (tensor<f32>, tensor<f32>) -> tensor<i1>
  return %2 : tensor<i1>
}

func.func @selections_follow_their_settings() {
  %x = stablehlo.constant dense<[3.0, -9.0, 4.0, 3.0]> : tensor<4xf32>
  %0:2 = stablehlo.custom_call @mhlo.topk(%x) {mhlo.attributes = {k = 2, largest = false}}
    : (tensor<4xf32>) -> (!pair, tensor<2xi32>)
  check.expect_eq_const %0#0, dense<[-9.0, 3.0]> : !pair
  check.expect_eq_const %0#1, dense<[1, 0]> : tensor<2xi32>
  %n = stablehlo.iota dim = 0 : tensor<4xi32>
  %none = stablehlo.constant dense<0.0> : tensor<f32>
  %nowhere = stablehlo.constant dense<-1> : !i
  %1:2 = stablehlo.custom_call @ApproxTopK(%x, %n, %none, %nowhere) {
    called_computations = [@larger_magnitude], mhlo.backend_config = {reduction_dim = 0, top_k = 2}
  } : (tensor<4xf32>, tensor<4xi32>, tensor<f32>, !i) -> (!pair, tensor<2xi32>)
  check.expect_eq_const %1#1, dense<[1, 2]> : tensor<2xi32>
  return
}

#rows = dense<[1, 0]> : tensor<2xindex>
#columns = dense<[0, 1]> : tensor<2xindex>
#vector = dense<0> : tensor<1xindex>
#scalar = dense<> : tensor<0xindex>

func.func @lapack_reads_memory_in_column_major_order() {
  %a = stablehlo.constant dense<[[4.0, 6.0], [0.0, 13.0]]> : !matrix
  %0:2 = stablehlo.custom_call @lapack_dpotrf_ffi(%a) {mhlo.backend_config = {uplo = 76},
    operand_layouts = [#rows], result_layouts = [#rows, #scalar]} : (!matrix) -> (!matrix, !i)
  check.expect_eq_const %0#0, dense<[[2.0, 3.0], [0.0, 2.0]]> : !matrix
  // The routine sees [[4, 2, 3], [2, 5, 7]].
  %b = stablehlo.constant dense<[[4.0, 2.0, 2.0], [5.0, 3.0, 7.0]]> : tensor<2x3xf64>
  %1:3 = stablehlo.custom_call @lapack_dgetrf_ffi(%b)
    {operand_layouts = [#rows], result_layouts = [#columns, #vector, #scalar]}
    : (tensor<2x3xf64>) -> (tensor<2x3xf64>, tensor<2xi32>, !i)
  check.expect_eq_const %1#0, dense<[[4.0, 2.0, 3.0], [0.5, 4.0, 5.5]]> : tensor<2x3xf64>
  return
}

func.func @potrf_reports_the_first_minor_that_fails() {
  %a = stablehlo.constant dense<[
    [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]], [[0.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]],
    [[1.0, 0.0, 0.0], [2.0, 1.0, 0.0], [0.0, 0.0, 1.0]], [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 2.0, 1.0]]
  ]> : tensor<4x3x3xf64>
  %0:2 = stablehlo.custom_call @lapack_dpotrf_ffi(%a) {backend_config = {uplo = 76}}
    : (tensor<4x3x3xf64>) -> (tensor<4x3x3xf64>, tensor<4xi32>)
  check.expect_eq_const %0#1, dense<[0, 1, 2, 3]> : tensor<4xi32>
  return
}

func.func @a_nan_without_a_mantissa_is_infinite() {
  %x = stablehlo.constant dense<[0x7FC00000, 0xFFFFFFFF, 0xFF800000]> : tensor<3xf32>
  %0 = stablehlo.reduce_precision %x, format = e8m0 : tensor<3xf32>
  check.expect_eq_const %0, dense<[0x7F800000, 0x7F800000, 0xFF800000]> : tensor<3xf32>
  %1 = stablehlo.reduce_precision %x, format = e5m0 : tensor<3xf32>
  check.expect_eq %1, %0 : tensor<3xf32>
  return
}

!vectors = tensor<2x2xcomplex<f64>>

func.func @geev_gives_the_parts_of_the_eigenvalues() {
  %a = stablehlo.constant dense<[[1.0, -4.0], [1.0, 1.0]]> : !matrix
  %0:5 = stablehlo.custom_call @lapack_dgeev_ffi(%a) {mhlo.backend_config = {compute_left = 78, compute_right = 86}}
    : (!matrix) -> (!vector, !vector, !vectors, !vectors, !i)
  check.expect_almost_eq_const %0#0, dense<1.0> : !vector
  %imaginary = stablehlo.abs %0#1 : !vector
  check.expect_almost_eq_const %imaginary, dense<2.0> : !vector
  %sizes = stablehlo.abs %0#3 : (!vectors) -> !matrix
  check.expect_almost_eq_const %sizes, dense<[[0.89443, 0.89443], [0.44721, 0.44721]]> : !matrix
  return
}
