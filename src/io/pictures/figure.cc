// An image with its scale bar and its colour bar.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/numbers.h"
#include "io/pictures/font.h"
#include "io/pictures/pictures.h"

namespace assay::io {
namespace {

using Figure = Image<std::uint8_t>;

constexpr double kMostStretch = 8;
constexpr Index kLettersAlongAFigure = 30;

std::u32string widened(std::string_view ascii) {
  std::u32string text(ascii.begin(), ascii.end());
  std::ranges::replace(text, U'-', U'−');
  return text;
}

// The largest of 1, 2 or 5 times a power of ten that is at most `limit`.
struct RoundStep {
  explicit RoundStep(double limit) : exponent(static_cast<int>(std::floor(std::log10(limit)))) {
    const double unit = std::pow(10.0, exponent);
    size = unit * (limit >= 5 * unit ? 5 : limit >= 2 * unit ? 2 : 1);
  }
  [[nodiscard]] std::u32string spell(double value) const {
    if (std::abs(exponent) > 5) return widened(fmt::format("{:.4g}", value));
    return widened(fmt::format("{:.{}f}", value, std::max(0, -exponent)));
  }

  int exponent;
  double size = 0;
};

double catmull_rom(double x) {
  x = std::abs(x);
  return x < 1 ? 1 + x * x * (1.5 * x - 2.5) : x < 2 ? 2 + x * (x * (2.5 - 0.5 * x) - 4) : 0;
}

// Resamples the rows to `length`, and gives them as columns. Shrinking widens the kernel, or a
// lattice would alias.
Image<float> resample_and_turn(const Image<float>& image, Index length) {
  const auto [lines, given] = image.shape;
  const double step = static_cast<double>(given) / static_cast<double>(length);
  const double width = std::max(step, 1.0);
  Image<float> turned({length, lines});
  std::vector<std::pair<Index, float>> taps;
  for (Index i = 0; i < length; ++i) {
    const double place = (static_cast<double>(i) + 0.5) * step - 0.5;
    float total = 0;
    taps.clear();
    for (auto j = std::lround(place - 2 * width); j <= std::lround(place + 2 * width); ++j) {
      const auto weight = static_cast<float>(catmull_rom((static_cast<double>(j) - place) / width));
      if (weight != 0) taps.emplace_back(std::clamp<Index>(j, 0, given - 1), weight);
      total += weight;
    }
    for (Index line = 0; line < lines; ++line) {
      float sum = 0;
      for (const auto& [from, weight] : taps) sum += weight * image(line, from);
      turned(i, line) = sum / total;
    }
  }
  return turned;
}

void fill_box(Figure& figure, Index top, Index left, Shape box, std::uint8_t level) {
  for (Index row = top; row < top + box.rows; ++row)
    std::fill_n(&figure(row, left), box.columns, level);
}

class Sheet {
 public:
  Sheet(Shape shown, GreyScale scale)
      : shown_(shown),
        scale_(scale),
        em_(std::max(shown.rows, shown.columns) / kLettersAlongAFigure),
        font_(em_),
        margin_(em_ * 3 / 4),
        bar_({std::max(shown.rows, 8 * em_), em_}),
        bar_left_(margin_ + std::max(shown.columns, 8 * em_) + margin_) {
    Index widest = 0;
    if (scale.white > scale.black) {
      const RoundStep step((scale.white - scale.black) / (bar_.rows > 15 * em_ ? 3.2 : 2));
      const Index first = std::lround(std::ceil(scale.black / step.size));
      for (Index i = first; static_cast<double>(i) * step.size <= scale.white; ++i) {
        const double value = static_cast<double>(i) * step.size;
        widest =
            std::max(widest, font_.width_of(ticks_.emplace_back(value, step.spell(value)).second));
      }
    }
    title_left_ = bar_left_ + 2 * em_ + widest;
    figure = Figure({margin_ + bar_.rows + 2 * em_, title_left_ + 2 * em_}, 255);
  }

  void add_image(const Image<float>& image) {
    const Image<float> fitted =
        resample_and_turn(resample_and_turn(image, shown_.columns), shown_.rows);
    for (Index row = 0; row < shown_.rows; ++row) {
      for (Index column = 0; column < shown_.columns; ++column)
        figure(margin_ + row, margin_ + column) = scale_.level_of(fitted(row, column));
    }
  }

  // Below the image, where it hides nothing.
  void add_scale_bar(double width_A) {
    const double third_nm = width_A / 30;
    const bool microns = third_nm >= 1000;
    const double third = microns ? third_nm / 1000 : third_nm;
    const RoundStep step(third);
    const Index length = std::lround(step.size / third * static_cast<double>(shown_.columns) / 3);
    const Index baseline = margin_ + shown_.rows + em_ * 4 / 3;
    const Index thickness = em_ / 3;
    fill_box(figure, baseline - (font_.digit_height() + thickness) / 2, margin_,
             {thickness, length}, 0);
    font_.write(step.spell(step.size) + (microns ? U" µm" : U" nm"), baseline,
                margin_ + length + em_ / 2, figure);
  }

  void add_colour_bar(std::string_view title) {
    const Index line = std::max<Index>(em_ / 16, 1);
    const auto last = static_cast<double>(bar_.rows - 1);
    fill_box(figure, margin_ - line, bar_left_ - line, {bar_.rows + 2 * line, em_ + 2 * line}, 0);
    for (Index row = 0; row < bar_.rows; ++row)
      fill_box(figure, margin_ + row, bar_left_, {1, em_},
               std::lround(255 * (1 - static_cast<double>(row) / last)));
    for (const auto& [value, text] : ticks_) {
      const Index row =
          margin_ + std::lround(last * (scale_.white - value) / (scale_.white - scale_.black));
      fill_box(figure, row - line / 2, bar_left_ + em_, {line, em_ / 3}, 0);
      font_.write(text, row + font_.digit_height() / 2, bar_left_ + em_ * 3 / 2, figure);
    }
    Figure strip({2 * em_, bar_.rows}, 255);
    const std::u32string text = widened(title);
    font_.write(text, em_, (bar_.rows - font_.width_of(text)) / 2, strip);
    for (Index row = 0; row < strip.shape.rows; ++row) {
      for (Index column = 0; column < bar_.rows; ++column)
        figure(margin_ + bar_.rows - 1 - column, title_left_ + row) = strip(row, column);
    }
  }

  Figure figure;

 private:
  Shape shown_;
  GreyScale scale_;
  Index em_;
  Font font_;
  Index margin_;
  Shape bar_;
  Index bar_left_;
  Index title_left_ = 0;
  std::vector<std::pair<double, std::u32string>> ticks_;
};

}  // namespace

Figure draw_figure(const Image<float>& image, PixelSize pixel, std::string_view quantity,
                   Index long_side) {
  const auto width = static_cast<double>(image.shape.columns);
  const double height = static_cast<double>(image.shape.rows) *
                        std::clamp(pixel.height_A / pixel.width_A, 1 / kMostStretch, kMostStretch);
  const double zoom = static_cast<double>(long_side) / std::max(width, height);
  Sheet sheet({std::max(1L, std::lround(zoom * height)), std::max(1L, std::lround(zoom * width))},
              GreyScale(image));
  sheet.add_image(image);
  sheet.add_scale_bar(width * pixel.width_A);
  sheet.add_colour_bar(quantity);
  return std::move(sheet.figure);
}

}  // namespace assay::io
