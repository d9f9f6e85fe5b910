// Each function tests operations against values worked out from the StableHLO specification.

func.func @corners_may_lie_along_any_axis_of_the_indices() {
  %x = stablehlo.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>
  %i = stablehlo.constant dense<[[2, 0, 9], [1, 0, 0]]> : tensor<2x3xui8>
  %0 = "stablehlo.gather"(%x, %i) {dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0, 1], start_index_map = [1, 0], index_vector_dim = 0>, slice_sizes = array<i64: 1, 1>} : (tensor<2x3xi32>, tensor<2x3xui8>) -> tensor<3xi32>
  check.expect_eq_const %0, dense<[6, 1, 3]> : tensor<3xi32>
  %1 = "stablehlo.torch_index_select"(%x, %i) {dim = 1 : i64, batch_dims = 1 : i64} : (tensor<2x3xi32>, tensor<2x3xui8>) -> tensor<2x3xi32>
  check.expect_eq_const %1, dense<[[3, 1, 3], [5, 4, 4]]> : tensor<2x3xi32>
  return
}

func.func @a_scatter_gives_its_region_the_old_element_first() {
  %x = stablehlo.constant dense<[10, 20]> : tensor<2xi32>
  %i = stablehlo.constant dense<[1, 1, 2]> : tensor<3xi32>
  %u = stablehlo.constant dense<[1, 2, 4]> : tensor<3xi32>
  %0 = "stablehlo.scatter"(%x, %i, %u) ({
    ^bb0(%old: tensor<i32>, %new: tensor<i32>):
      %r = stablehlo.subtract %new, %old : tensor<i32>
      stablehlo.return %r : tensor<i32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>} : (tensor<2xi32>, tensor<3xi32>, tensor<3xi32>) -> tensor<2xi32>
  check.expect_eq_const %0, dense<[10, 21]> : tensor<2xi32>
  return
}

func.func @einsum_follows_its_letters() {
  %x = stablehlo.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>
  %0 = "stablehlo.einsum"(%x, %x) {einsum_config = "ab,bc->ca"} : (tensor<2x2xi32>, tensor<2x2xi32>) -> tensor<2x2xi32>
  check.expect_eq_const %0, dense<[[7, 15], [10, 22]]> : tensor<2x2xi32>
  return
}

func.func @batch_groups_and_a_reversed_kernel() {
  %x = stablehlo.constant dense<[[[1, 2]], [[3, 4]]]> : tensor<2x1x2xi32>
  %w = stablehlo.constant dense<[[[1, 10]], [[100, 1000]]]> : tensor<2x1x2xi32>
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], window = {reverse = [true]} {batch_group_count = 2 : i64, feature_group_count = 1 : i64} : (tensor<2x1x2xi32>, tensor<2x1x2xi32>) -> tensor<1x2x1xi32>
  check.expect_eq_const %0, dense<[[[12], [3400]]]> : tensor<1x2x1xi32>
  return
}

func.func @windows_as_long_as_the_axis() {
  %x = stablehlo.constant dense<[0, 5, 0, 7]> : tensor<4xi32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %0 = "stablehlo.reduce_window"(%x, %zero) ({
    ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %nothing = stablehlo.constant dense<0> : tensor<i32>
      %is_gap = stablehlo.compare EQ, %a, %nothing : (tensor<i32>, tensor<i32>) -> tensor<i1>
      %r = stablehlo.select %is_gap, %b, %a : tensor<i1>, tensor<i32>
      stablehlo.return %r : tensor<i32>
  }) {window_dimensions = array<i64: 4>, padding = dense<[[0, 3]]> : tensor<1x2xi64>} : (tensor<4xi32>, tensor<i32>) -> tensor<4xi32>
  check.expect_eq_const %0, dense<[5, 5, 7, 7]> : tensor<4xi32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %1 = "stablehlo.reduce_window"(%x, %one) ({
    ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %r = stablehlo.add %a, %b : tensor<i32>
      stablehlo.return %r : tensor<i32>
  }) {window_dimensions = array<i64: 4>, padding = dense<[[3, 0]]> : tensor<1x2xi64>} : (tensor<4xi32>, tensor<i32>) -> tensor<4xi32>
  check.expect_eq_const %1, dense<[4, 8, 7, 13]> : tensor<4xi32>
  return
}

func.func @padding_is_never_selected() {
  %x = stablehlo.constant dense<[-3.0, -1.0, -1.0]> : tensor<3xf32>
  %source = stablehlo.constant dense<[1.0, 2.0, 4.0, 8.0]> : tensor<4xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %0 = "stablehlo.select_and_scatter"(%x, %source, %zero) ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %r = stablehlo.compare GE, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
      stablehlo.return %r : tensor<i1>
  }, {
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %r = stablehlo.add %a, %b : tensor<f32>
      stablehlo.return %r : tensor<f32>
  }) {window_dimensions = array<i64: 2>, padding = dense<1> : tensor<1x2xi64>} : (tensor<3xf32>, tensor<4xf32>, tensor<f32>) -> tensor<3xf32>
  check.expect_eq_const %0, dense<[1.0, 6.0, 8.0]> : tensor<3xf32>
  return
}

func.func @top_k_follows_the_total_order() {
  %x = stablehlo.constant dense<[-0.0, 0xFFC00000, 0.0, 0x7FC00000]> : tensor<4xf32>
  %values, %positions = chlo.top_k(%x, k = 3) : tensor<4xf32> -> (tensor<3xf32>, tensor<3xi32>)
  check.expect_eq_const %positions, dense<[3, 2, 0]> : tensor<3xi32>
  return
}

func.func @upper_triangles_and_adjoints() {
  %a = stablehlo.constant dense<[[(4.0, 0.0), (0.0, 2.0)], [(9.0, 9.0), (2.0, 0.0)]]> : tensor<2x2xcomplex<f64>>
  %u = "stablehlo.cholesky"(%a) : (tensor<2x2xcomplex<f64>>) -> tensor<2x2xcomplex<f64>>
  check.expect_almost_eq_const %u, dense<[[(2.0, 0.0), (0.0, 1.0)], [(0.0, 0.0), (1.0, 0.0)]]> : tensor<2x2xcomplex<f64>>
  %b = stablehlo.constant dense<[[(2.0, -3.0), (3.0, 0.0)]]> : tensor<1x2xcomplex<f64>>
  %x = "stablehlo.triangular_solve"(%u, %b) {left_side = false, lower = false, unit_diagonal = false, transpose_a = #stablehlo<transpose ADJOINT>} : (tensor<2x2xcomplex<f64>>, tensor<1x2xcomplex<f64>>) -> tensor<1x2xcomplex<f64>>
  check.expect_almost_eq_const %x, dense<[[(1.0, 0.0), (3.0, 0.0)]]> : tensor<1x2xcomplex<f64>>
  return
}

func.func @lapack_counts_from_one() {
  %a = stablehlo.constant dense<[[1.0, 2.0], [2.0, 4.0]]> : tensor<2x2xf32>
  %0:3 = stablehlo.custom_call @lapack_sgetrf_ffi(%a) : (tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2xi32>, tensor<i32>)
  check.expect_eq_const %0#0, dense<[[2.0, 4.0], [0.5, 0.0]]> : tensor<2x2xf32>
  check.expect_eq_const %0#1, dense<2> : tensor<2xi32>
  check.expect_eq_const %0#2, dense<2> : tensor<i32>
  return
}

func.func @lapack_reflectors_multiply_from_either_side() {
  %a = stablehlo.constant dense<[[3.0], [4.0]]> : tensor<2x1xf64>
  %0:2 = stablehlo.custom_call @lapack_dgeqrf_ffi(%a) : (tensor<2x1xf64>) -> (tensor<2x1xf64>, tensor<1xf64>)
  %q = stablehlo.custom_call @lapack_dorgqr_ffi(%0#0, %0#1) : (tensor<2x1xf64>, tensor<1xf64>) -> tensor<2x1xf64>
  check.expect_almost_eq_const %q, dense<[[-0.6], [-0.8]]> : tensor<2x1xf64>
  %c = stablehlo.constant dense<[[3.0, 4.0]]> : tensor<1x2xf64>
  %1 = stablehlo.custom_call @lapack_dormqr_ffi(%0#0, %0#1, %c) {mhlo.backend_config = {left = false, transpose = false}} : (tensor<2x1xf64>, tensor<1xf64>, tensor<1x2xf64>) -> tensor<1x2xf64>
  check.expect_almost_eq_const %1, dense<[[-5.0, 0.0]]> : tensor<1x2xf64>
  return
}
