// Targets for test_ffi.py, written against the headers of the installed jaxlib.

#include <atomic>
#include <optional>
#include <string>

#include "xla/ffi/api/ffi.h"

namespace ffi = xla::ffi;
using F32 = ffi::Buffer<ffi::F32>;

struct Factor {
  static ffi::TypeId id;
  float value;
  ~Factor();
};
ffi::TypeId Factor::id = {};

extern "C" {
ffi::TypeId* factor_id = &Factor::id;
XLA_FFI_TypeInfo factor_info = ffi::MakeTypeInfo<Factor>();
int deleted_factors = 0;

// Untyped, of version 2. XLA's status is this optional.
void halve(float* y, const float** x, std::optional<std::string>* status) {
  if (*x[0] < 0) *status = "cannot halve a negative number";
  *y = *x[0] / 2;
}
}

Factor::~Factor() { ++deleted_factors; }

static ffi::ErrorOr<std::unique_ptr<Factor>> MakeFactor(float factor) {
  return std::unique_ptr<Factor>(new Factor{factor});
}
XLA_FFI_DEFINE_HANDLER_SYMBOL(make_factor, MakeFactor,
                              ffi::Ffi::BindInstantiate().Attr<float>("factor"));

// One task for each element, in the order of memory.
static ffi::Future Scale(Factor* factor, ffi::ThreadPool pool, F32 x, ffi::Result<F32> y) {
  ffi::CountDownPromise promise(x.element_count());
  ffi::Future future(promise);
  for (size_t i = 0; i < x.element_count(); ++i) {
    pool.Schedule([=, from = x.typed_data(), to = y->typed_data()]() mutable {
      to[i] = from[i] * factor->value + i;
      promise.CountDown(from[i] < 0 ? ffi::Error::InvalidArgument("negative") : ffi::Error());
    });
  }
  return future;
}
XLA_FFI_DEFINE_HANDLER_SYMBOL(
    scale, Scale,
    ffi::Ffi::Bind().Ctx<ffi::State<Factor>>().Ctx<ffi::ThreadPool>().Arg<F32>().Ret<F32>());

// Adds a digest of each attribute to an element of an aliased buffer.
static ffi::Error Digest(ffi::Span<const int32_t> array, std::string_view bytes,
                         ffi::Dictionary nested, bool flag, F32, ffi::Result<F32> y) {
  for (int32_t item : array) y->typed_data()[0] += item;
  for (unsigned char byte : bytes) y->typed_data()[1] += byte;
  y->typed_data()[2] += flag * *nested.get<double>("x");
  return ffi::Error::Success();
}
XLA_FFI_DEFINE_HANDLER_SYMBOL(digest, Digest,
                              ffi::Ffi::Bind()
                                  .Attr<ffi::Span<const int32_t>>("array")
                                  .Attr<std::string_view>("bytes")
                                  .Attr<ffi::Dictionary>("nested")
                                  .Attr<bool>("flag")
                                  .Arg<F32>()
                                  .Ret<F32>());
