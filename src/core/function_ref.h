#pragma once

#include <type_traits>
#include <utility>

namespace assay {

template <typename Signature>
class FunctionRef;

// A parameter that takes any function object, with no copy and no allocation. The object must
// outlive it.
template <typename Result, typename... Arguments>
class FunctionRef<Result(Arguments...)> {
 public:
  template <typename Function>
  requires std::is_invocable_r_v<Result, const Function&, Arguments...> FunctionRef(
      const Function& function)
      : function_(&function), call_([](const void* erased, Arguments... arguments) {
          return static_cast<Result>(
              (*static_cast<const Function*>(erased))(std::forward<Arguments>(arguments)...));
        }) {}

  Result operator()(Arguments... arguments) const {
    return call_(function_, std::forward<Arguments>(arguments)...);
  }

 private:
  const void* function_;
  Result (*call_)(const void*, Arguments...);
};

}  // namespace assay
